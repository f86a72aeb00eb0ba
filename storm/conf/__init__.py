"""Configuration: one module per section, and no global object."""

from oslo_config import cfg
from oslo_db import options as db_options
from oslo_log import log

from storm.conf import api
from storm.conf import barbican
from storm.conf import cinder
from storm.conf import conductor
from storm.conf import drivers
from storm.conf import metrics
from storm.conf import neutron
from storm.conf import notifications
from storm.conf import nova
from storm.conf import quota
from storm.conf import service_auth
from storm.conf import standalone
from storm.conf import steering
from storm.conf import webhooks

_SECTIONS = (
    api,
    barbican,
    cinder,
    conductor,
    drivers,
    metrics,
    neutron,
    notifications,
    nova,
    quota,
    service_auth,
    standalone,
    steering,
    webhooks,
)


def new() -> cfg.ConfigOpts:
    """Make a configuration that knows every option. Call it to parse."""
    conf = cfg.ConfigOpts()
    log.register_options(conf)
    conf.register_opts(db_options.database_opts, 'database')
    for group, options in list_opts():
        # By name: an OptGroup would carry overrides between configurations.
        conf.register_opts(options, group.name)
    return conf


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    """List StorM's own options, for the sample file and the manual."""
    return [group for section in _SECTIONS for group in section.list_opts()]
