"""The ``[metrics]`` section."""

from oslo_config import cfg

GROUP = cfg.OptGroup('metrics', title='Metrics for Prometheus')

OPTS: list[cfg.Opt] = [
    cfg.HostAddressOpt(
        'bind_host',
        default='127.0.0.1',
        help='The address on which metrics are served, over plain HTTP and '
        'to anybody who can reach it.',
    ),
    cfg.PortOpt(
        'exporter_port',
        sample_default='9798',
        help='The port on which storm-exporter serves the state of the whole '
        'cloud. It does not start without one.',
    ),
    cfg.PortOpt(
        'conductor_port',
        sample_default='9799',
        help='The port on which storm-conductor serves its own metrics. By '
        'default it serves none.',
    ),
    cfg.PortOpt(
        'api_port',
        sample_default='9800',
        help='The port on which storm-api serves its own metrics. By default '
        'it serves none. Under a WSGI server, see ``api_dir``.',
    ),
    cfg.StrOpt(
        'api_dir',
        help='The ``PROMETHEUS_MULTIPROC_DIR`` of a WSGI server that runs the '
        'API on this host. storm-exporter then serves the sum of its '
        "processes' metrics.",
    ),
    cfg.FloatOpt(
        'timeout',
        default=8.0,
        min=0.1,
        help='Seconds that storm-exporter and ``storm-status health`` wait '
        'for all the parts of StorM, before those that are silent count as '
        "down. Keep it below Prometheus's ``scrape_timeout``.",
    ),
]


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTS)]
