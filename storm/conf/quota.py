"""The ``[quota]`` section."""

from oslo_config import cfg

GROUP = cfg.OptGroup(
    'quota',
    title='Quotas',
    help='The limits of a project that has none of its own; -1 is no limit.',
)

OPTS: list[cfg.Opt] = [
    cfg.IntOpt(
        'chains',
        default=10,
        min=-1,
        help="Chains. Each takes a server from the quota of StorM's project.",
    ),
    cfg.IntOpt(
        'bindings',
        default=100,
        min=-1,
        help='Volumes in chains.',
    ),
    cfg.IntOpt(
        'extra_boxes',
        default=10,
        min=-1,
        help='Middle-boxes beyond the first of each chain.',
    ),
    cfg.IntOpt(
        'service_types',
        default=10,
        min=-1,
        help="The project's own service types. Each takes a server while it "
        'is being registered.',
    ),
    cfg.IntOpt(
        'snapshots',
        default=500,
        min=-1,
        help='Snapshots that StorM keeps for the project. At the limit, a '
        'schedule only replaces those that its volume has.',
    ),
    cfg.IntOpt(
        'webhooks',
        default=10,
        min=-1,
        help='Webhooks. Each takes a thread of a conductor while it delivers.',
    ),
]


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTS)]
