"""StorM's options in ``cinder.conf``."""

from keystoneauth1 import loading
from oslo_config import cfg

#: The section that says how to reach StorM.
SECTION = 'storm'

BACKEND_OPTS: list[cfg.Opt] = [
    cfg.StrOpt(
        'storm_wrapped_driver',
        help="The class that would otherwise be this back end's "
        '``volume_driver``.',
    ),
    cfg.BoolOpt(
        'storm_shared_targets',
        default=False,
        help='Let a volume join a chain although its target shows a relay '
        "other volumes' LUNs. Only the guard then keeps a middle-box from "
        'them.',
    ),
]

_ENDPOINT_OPTS: list[cfg.Opt] = [
    cfg.ListOpt(
        'valid_interfaces',
        default=['internal', 'public'],
        help="Which of StorM's endpoints to take from the catalog.",
    ),
    cfg.StrOpt('region_name', help="The region of StorM's endpoint."),
    cfg.URIOpt('endpoint_override', help="StorM's URL, if not the catalog's."),
]


def register(conf: cfg.ConfigOpts) -> None:
    loading.register_auth_conf_options(conf, SECTION)
    loading.register_session_conf_options(conf, SECTION)
    conf.register_opts(_ENDPOINT_OPTS, SECTION)
    # Calls are made while Cinder's API waits, and keystoneauth has no limit.
    conf.set_default('timeout', 10, SECTION)
