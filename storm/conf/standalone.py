"""The ``[standalone]`` section."""

from oslo_config import cfg

GROUP = cfg.OptGroup('standalone', title='The standalone drivers')

OPTS: list[cfg.Opt] = [
    cfg.StrOpt(
        'state_dir',
        default='/var/lib/storm/standalone',
        help='The directory that ``storm-standalone --state`` was given.',
    ),
]


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTS)]
