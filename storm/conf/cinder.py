"""The ``[cinder]`` section."""

from keystoneauth1 import loading
from oslo_config import cfg

GROUP = cfg.OptGroup('cinder', title='The Block Storage service')

OPTS: list[cfg.Opt] = [
    cfg.StrOpt(
        'chainable_volume_type',
        help='The type of the volume that an import makes, if the user names '
        "none and the source's own is not chainable. It is needed only where "
        'a project can use several chainable types.',
    ),
    cfg.BoolOpt(
        'shared_targets',
        default=False,
        help='Let an import or export use a plain volume although its target '
        "shows a relay other volumes' LUNs. Only the guard then keeps a "
        'middle-box from them.',
    ),
    *loading.get_adapter_conf_options(include_deprecated=False),
]

cfg.set_defaults(
    OPTS, service_type='block-storage', valid_interfaces=['internal', 'public']
)


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTS)]
