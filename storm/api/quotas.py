"""How much of each kind a project may have."""

from collections.abc import Callable

from oslo_config import cfg

from storm import db
from storm import model
from storm.api import microversion
from storm.model import errors
from storm.model import pipeline
from storm.model.project import UNLIMITED


def extra_boxes(tx: db.Transaction, project_id: str) -> int:
    """Count all but each chain's first box, which the chain's quota covers."""
    types = db.plugins.catalogue(tx, project_id)
    return sum(
        max(
            len(pipeline.layout(services, types)) - 1
            for services in (chain.services, chain.running_services)
        )
        for chain in db.chains.list(tx, project_id=project_id)
    )


_COUNTS: dict[str, Callable[[db.Transaction, str], int]] = {
    'chains': lambda tx, p: db.chains.count(tx, project_id=p, plugin_id=None),
    'bindings': lambda tx, p: db.bindings.count(tx, project_id=p),
    'extra_boxes': extra_boxes,
    'service_types': lambda tx, p: db.plugins.count(tx, project_id=p),
    'snapshots': db.snapshots.held_by,
    'webhooks': lambda tx, p: db.webhooks.count(tx, project_id=p),
}


def kinds(version: microversion.Version) -> list[str]:
    if version >= microversion.V1_3:
        return list(_COUNTS)
    if version >= microversion.V1_2:
        return ['chains', 'bindings', 'extra_boxes', 'service_types']
    return ['chains', 'bindings']


def usage(
    conf: cfg.ConfigOpts, tx: db.Transaction, project: model.Project, kind: str
) -> dict[str, int]:
    return {
        'limit': limit(conf, project, kind),
        'used': _COUNTS[kind](tx, project.id),
    }


def limit(conf: cfg.ConfigOpts, project: model.Project, kind: str) -> int:
    own = getattr(project, f'max_{kind}')
    return int(conf.quota[kind] if own is None else own)


def check(
    conf: cfg.ConfigOpts, tx: db.Transaction, project: model.Project, kind: str
) -> None:
    """Refuse what was just added if it is too much.

    The project must be locked, or two requests could take the last place.
    """
    most = limit(conf, project, kind)
    if UNLIMITED < most < _COUNTS[kind](tx, project.id):
        raise errors.LimitReached(
            f'the project has used up its quota of {kind.replace("_", " ")}, '
            f'which is {most}'
        )
