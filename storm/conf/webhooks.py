"""The ``[webhooks]`` section."""

from oslo_config import cfg
from oslo_config import types

from storm.model import destinations


class _Allowance(types.String):
    def __call__(self, value: str) -> str:
        destinations.Allowance.parse(value)
        return value


GROUP = cfg.OptGroup(
    'webhooks',
    title='Webhooks',
    help='The APIs and the conductors need the same values.',
)

OPTS: list[cfg.Opt] = [
    cfg.ListOpt(
        'allowed_destinations',
        item_type=_Allowance(),
        default=[],
        help='Where tenants may have events posted; by default, nowhere. An '
        'entry is an address, a network, or ``public`` for the whole '
        'internet, and may end in a port: ``192.0.2.0/24:443``, '
        '``[2001:db8::7]:8443``, ``public:443``.',
    ),
    cfg.StrOpt(
        'ca_file',
        help="The authorities to trust for HTTPS, in place of the system's.",
    ),
    cfg.FloatOpt(
        'timeout',
        default=10.0,
        min=0.1,
        max=300,
        help='Seconds for a receiver to accept a connection, take a delivery '
        'and answer.',
    ),
    cfg.FloatOpt(
        'max_retry_interval',
        default=300.0,
        min=0.1,
        max=86400,
        help='The longest pause, in seconds, before a delivery is tried '
        'again. The first is one second, and each is twice the one before.',
    ),
]


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTS)]
