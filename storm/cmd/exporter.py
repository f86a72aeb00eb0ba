"""storm-exporter: the state of the whole cloud, for Prometheus."""

from collections.abc import Sequence
import signal
import threading

from oslo_config import cfg

from storm.common import metrics
from storm.common import service
import storm.conf
from storm.rpc import transport
from storm.telemetry import checkup
from storm.telemetry import exporter


def main(argv: Sequence[str] | None = None) -> None:
    stop = threading.Event()
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: stop.set())
    conf = storm.conf.new()
    with service.reporting('storm-exporter'):
        service.configure(conf, argv)
        if conf.metrics.exporter_port is None:
            raise cfg.RequiredOptError(
                'exporter_port', cfg.OptGroup('metrics')
            )
        registry = exporter.registry(
            conf, transport.from_config(conf), checkup.opener(conf)
        )
        metrics.serve(conf, 'exporter_port', registry)
    stop.wait()
