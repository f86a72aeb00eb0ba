"""How many chains and bindings a project may have."""

from typing import Any

from oslo_config import cfg

from storm import db
from storm import model
from storm.model import errors
from storm.model.project import UNLIMITED

_RECORDS: dict[str, db.Records[Any]] = {
    'chains': db.chains,
    'bindings': db.bindings,
}


def report(
    conf: cfg.ConfigOpts, tx: db.Transaction, project: model.Project
) -> dict[str, dict[str, int]]:
    return {kind: _usage(conf, tx, project, kind) for kind in _RECORDS}


def check(
    conf: cfg.ConfigOpts, tx: db.Transaction, project: model.Project, kind: str
) -> None:
    """Refuse the record just added if it is one too many.

    The project must be locked, or two requests could take the last place.
    """
    usage = _usage(conf, tx, project, kind)
    if UNLIMITED < usage['limit'] < usage['used']:
        raise errors.LimitReached(
            f'the project has used up its quota of {kind}, which is '
            f'{usage["limit"]}'
        )


def _usage(
    conf: cfg.ConfigOpts, tx: db.Transaction, project: model.Project, kind: str
) -> dict[str, int]:
    own = getattr(project, f'max_{kind}')
    return {
        'limit': conf.quota[kind] if own is None else own,
        'used': _RECORDS[kind].count(tx, project_id=project.id),
    }
