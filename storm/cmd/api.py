"""storm-api: the REST API, behind Keystone."""

from collections.abc import Sequence
import functools
import logging
import signal
import threading
from wsgiref.types import WSGIApplication

from oslo_config import cfg
from oslo_middleware import http_proxy_to_wsgi

from storm import db
from storm.api import app
from storm.api import hints
from storm.api import keystone
from storm.api import metrics as api_metrics
from storm.api import server
from storm.common import metrics
from storm.common import service
import storm.conf
from storm.drivers import loading
from storm.drivers.caller import Caller
from storm.rpc import conductor
from storm.rpc import transport

LOG = logging.getLogger(__name__)


class _Images:
    """Loads the driver late: little else in the API needs its options."""

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self._drivers = functools.cache(lambda: loading.load(conf))

    def find_image(
        self, project_id: str, name_or_id: str, caller: Caller | None
    ) -> str:
        compute = self._drivers().compute
        return compute.find_image(project_id, name_or_id, caller)


def load(conf: cfg.ConfigOpts) -> WSGIApplication:
    database = db.Database.from_conf(conf)
    db.schema.check(database)
    client = conductor.ConductorClient(transport.from_config(conf))
    api = app.make_app(
        conf,
        database=database,
        conductor=hints.Courier(client),
        compute=_Images(conf),
        volumes=loading.load_volume(conf),
        keys=loading.load_keys(conf),
    )
    guarded = api_metrics.Counted(keystone.KeystoneAuth(api, conf))
    return http_proxy_to_wsgi.HTTPProxyToWSGI(guarded, conf)


def _server(conf: cfg.ConfigOpts) -> server.Server:
    group, tls = conf.api, None
    if group.tls_cert_file:
        tls = server.TLS(group.tls_cert_file, group.tls_key_file)
    elif group.tls_key_file:
        raise cfg.RequiredOptError('tls_cert_file', cfg.OptGroup('api'))
    return server.Server(
        load(conf),
        group.bind_host,
        group.bind_port,
        threads=group.threads,
        tls=tls,
    )


def main(argv: Sequence[str] | None = None) -> None:
    stop = threading.Event()
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: stop.set())
    conf = storm.conf.new()
    with service.reporting('storm-api'):
        service.configure(conf, argv)
        http = _server(conf)
        metrics.serve(conf, 'api_port', api_metrics.REGISTRY)
        http.start()
    LOG.info('Listening on %s', http.url)
    stop.wait()
    http.stop()
