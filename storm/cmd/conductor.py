"""storm-conductor: make each chain what the database says it should be."""

from collections.abc import Sequence
import logging
import signal
import threading

from storm import db
from storm.common import service
from storm.conductor.service import Conductor
import storm.conf
from storm.drivers import loading
from storm.rpc import transport

LOG = logging.getLogger(__name__)


def main(argv: Sequence[str] | None = None) -> None:
    stop = threading.Event()
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: stop.set())
    conf = storm.conf.new()
    with service.reporting('storm-conductor'):
        service.configure(conf, argv)
        database = db.Database.from_conf(conf)
        db.schema.check(database)
        conductor = Conductor(
            conf, transport.from_config(conf), database, loading.load(conf)
        )
        conductor.start()
    LOG.info('Conductor %s has started', conf.conductor.name)
    stop.wait()
    conductor.stop()
