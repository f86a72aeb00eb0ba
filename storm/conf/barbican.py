"""The ``[barbican]`` section."""

from keystoneauth1 import loading
from oslo_config import cfg

GROUP = cfg.OptGroup(
    'barbican',
    title='Barbican',
    help='How the ``openstack`` key driver finds Barbican in the catalog.',
)

OPTS: list[cfg.Opt] = loading.get_adapter_conf_options(
    include_deprecated=False
)

cfg.set_defaults(
    OPTS, service_type='key-manager', valid_interfaces=['internal', 'public']
)


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTS)]
