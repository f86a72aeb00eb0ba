"""Serving metrics to Prometheus."""

import logging

from oslo_config import cfg
import prometheus_client

from storm.model import errors

LOG = logging.getLogger(__name__)


def serve(
    conf: cfg.ConfigOpts,
    option: str,
    registry: prometheus_client.CollectorRegistry,
) -> None:
    """Listen until the process ends, if that option gives a port."""
    host, port = conf.metrics.bind_host, conf.metrics[option]
    if port is None:
        return
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    prometheus_client.ProcessCollector(registry=registry)
    try:
        server, _ = prometheus_client.start_http_server(port, host, registry)
    except OSError as error:
        raise errors.Invalid(
            f'cannot serve metrics on {host}, port {port}: {error}; see '
            f'[metrics] bind_host and {option}'
        ) from None
    LOG.info('Serving metrics on %s, port %d', host, server.server_port)
