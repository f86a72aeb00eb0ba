"""The ``[drivers]`` section."""

from oslo_config import cfg

GROUP = cfg.OptGroup('drivers', title='What StorM runs on')

OPTS: list[cfg.Opt] = [
    cfg.StrOpt(
        f'{seam}_driver',
        default='standalone',
        help=f'The driver that {job}: the name of an entry point in '
        f'``storm.drivers.{seam}``.',
    )
    for seam, job in (
        ('compute', 'runs middle-boxes'),
        ('network', 'makes networks and ports'),
        ('volume', 'finds and exports volumes'),
        ('keys', 'keeps passphrases'),
    )
]


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTS)]
