"""storm-conductor: make each chain what the database says it should be."""

from collections.abc import Sequence
import logging
import os
import signal
import threading

from storm import db
from storm.common import metrics
from storm.common import service
from storm.conductor import metrics as conductor_metrics
from storm.conductor.service import Conductor
import storm.conf
from storm.drivers import loading
from storm.rpc import transport

LOG = logging.getLogger(__name__)

#: Seconds for the steps in hand to finish. Any step may be cut short.
STOP_TIMEOUT = 10


def main(argv: Sequence[str] | None = None) -> None:
    conf = storm.conf.new()
    with service.reporting('storm-conductor'):
        service.configure(conf, argv)
        database = db.Database.from_conf(conf)
        db.schema.check(database)
        conductor = Conductor(
            conf, transport.from_config(conf), database, loading.load(conf)
        )
        metrics.serve(conf, 'conductor_port', conductor_metrics.REGISTRY)
        conductor.start()
    stop = threading.Event()
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: stop.set())
    LOG.info('Conductor %s has started', conf.conductor.name)
    stop.wait()
    # A call to a broker or a cloud service that is away may never return.
    stopping = threading.Thread(target=conductor.stop, daemon=True)
    stopping.start()
    stopping.join(STOP_TIMEOUT)
    LOG.info('Conductor %s has stopped', conf.conductor.name)
    os._exit(0)
