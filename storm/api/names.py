"""The names of volumes, which their owner can change."""

import contextlib

from storm import db
from storm import policies
from storm.api.request import Request
from storm.drivers.volume import Volume
from storm.model import errors

_LONGEST = 255


def derive(source: Volume, suffix: str) -> str:
    """Name a volume that is made from another."""
    stem = (source.name or source.id)[: _LONGEST - len(suffix) - 1]
    return f'{stem}-{suffix}'


def refresh(req: Request, project_id: str) -> None:
    """Bring a project's bindings up to date, before one is chosen by name.

    A stale name could have another volume's data destroyed.
    """
    names = req.backend.volumes.names(project_id)
    with req.database.read() as tx:
        bindings = db.bindings.list(tx, project_id=project_id)
    for binding in bindings:
        name = names.get(binding.volume_id, binding.volume_name)
        if name != binding.volume_name:
            with (
                contextlib.suppress(errors.NotFound),
                req.database.write() as tx,
            ):
                db.bindings.update(tx, binding.id, volume_name=name)


def refresh_for_list(req: Request, name: str) -> None:
    """Refresh what a list of the bindings with this name could show."""
    if req.query.get('all_projects') != 'true':
        return refresh(req, req.project_id)
    req.authorize(policies.base.ALL_PROJECTS)
    with req.database.read() as tx:
        named = db.bindings.list(tx, volume_name=name)
    for project_id in {binding.project_id for binding in named}:
        refresh(req, project_id)
