"""The ``[neutron]`` section."""

from keystoneauth1 import loading
from oslo_config import cfg

GROUP = cfg.OptGroup('neutron', title='The Networking service')

OPTS: list[cfg.Opt] = [
    cfg.StrOpt(
        'storage_network',
        help='The network on which compute hosts and iSCSI targets meet. '
        'Each chain has two ports on it. Give its ID, or its name if it '
        "belongs to StorM's own project: other projects can use any name.",
    ),
    *loading.get_adapter_conf_options(include_deprecated=False),
]

cfg.set_defaults(
    OPTS, service_type='network', valid_interfaces=['internal', 'public']
)


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTS)]
