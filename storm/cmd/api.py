"""storm-api: the REST API, behind Keystone."""

from collections.abc import Sequence
import logging
import signal
import threading
from wsgiref.types import WSGIApplication

from oslo_config import cfg

from storm import db
from storm.api import app
from storm.api import keystone
from storm.api import server
from storm.common import service
import storm.conf
from storm.drivers import loading
from storm.rpc import conductor
from storm.rpc import transport

LOG = logging.getLogger(__name__)


def load(conf: cfg.ConfigOpts) -> WSGIApplication:
    database = db.Database.from_conf(conf)
    db.schema.check(database)
    api = app.make_app(
        conf,
        database=database,
        conductor=conductor.ConductorClient(transport.from_config(conf)),
        volumes=loading.load_volume(conf),
        keys=loading.load_keys(conf),
    )
    return keystone.KeystoneAuth(api, conf)


def main(argv: Sequence[str] | None = None) -> None:
    stop = threading.Event()
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: stop.set())
    conf = storm.conf.new()
    with service.reporting('storm-api'):
        service.configure(conf, argv)
        http = server.Server(
            load(conf), conf.api.bind_host, conf.api.bind_port
        )
        http.start()
    LOG.info('Listening on %s', http.url)
    stop.wait()
    http.stop()
