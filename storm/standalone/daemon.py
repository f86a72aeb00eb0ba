"""The API, the conductor and the steering agent, in one process.

Each of them may be killed anywhere, so there is no orderly way to stop: any
signal simply ends the process.
"""

import dataclasses
import logging
import os
import signal
import sys
import time
import traceback
from typing import NoReturn
from wsgiref.types import WSGIApplication

from oslo_config import cfg
from oslo_log import log

from storm import db
from storm import privileged
from storm.agent.steering import agent as steering_agent
from storm.api import app
from storm.api import auth
from storm.api import metrics as api_metrics
from storm.api import server
from storm.common import metrics
from storm.conductor import metrics as conductor_metrics
from storm.conductor import service as conductor_service
import storm.conf
from storm.conf import quota
from storm.drivers import loading
from storm.model import errors
from storm.rpc import conductor as conductor_rpc
from storm.rpc import steering as steering_rpc
from storm.rpc import transport
from storm.standalone import caretaker
from storm.standalone import fabric
from storm.standalone import progress
from storm.standalone.layout import Layout
from storm.standalone.settings import Settings
from storm.telemetry import exporter

LOG = logging.getLogger('storm.standalone.daemon')

#: Not the host's name, which can change between one ``up`` and the next.
HOST = 'standalone'


def _configure(layout: Layout) -> cfg.ConfigOpts:
    conf = storm.conf.new()
    # The host's /etc/storm is not for us.
    own = layout.state_link / 'storm.conf'
    conf(
        [],
        default_config_files=[str(own)] if own.exists() else [],
        default_config_dirs=[],
        use_env=False,
    )
    fixed: dict[str, dict[str, object]] = {
        'standalone': {'state_dir': layout.state_link},
        'conductor': {
            'name': HOST,
            'gateway_hosts': HOST,
            'pki_dir': layout.state_link / 'pki',
        },
        'steering': {
            'host': HOST,
            'ovs_run_dir': layout.ovs,
            'datapath_type': fabric.datapath_type(),
            'storage_bridge': fabric.STORAGE_BRIDGE,
            'switch_namespace': layout.switch_namespace,
            'namespace_prefix': layout.name,
        },
    }
    for group, options in fixed.items():
        for name, value in options.items():
            conf.set_override(name, str(value), group)
    for limit in quota.OPTS:
        conf.set_default(limit.dest, -1, quota.GROUP.name)
    # The host that is given the storage's secret is the one that holds it.
    conf.set_default('allow_passthrough', True, 'api')
    log.setup(conf, 'storm')
    return conf


def _serve(api: WSGIApplication, layout: Layout, settings: Settings) -> None:
    """Listen on the port of last time if we can, so that env stays good."""
    api = api_metrics.Counted(auth.TokenAuth(api, settings.token))
    try:
        http = server.Server(api, '127.0.0.1', settings.api_port)
        http.start()
    except OSError as error:
        LOG.warning('The API is moving to another port: %s', error)
        http = server.Server(api, '127.0.0.1', 0)
        http.start()
    port = int(http.url.rpartition(':')[2])
    if port != settings.api_port:
        dataclasses.replace(settings, api_port=port).save(layout)
    LOG.info('The API is at %s', http.url)


def _run(layout: Layout) -> NoReturn:
    conf = _configure(layout)
    settings = Settings.load(layout)
    database = db.Database(f'sqlite:///{layout.state_link}/storm.db')
    db.schema.upgrade(database)
    caretaker.Caretaker(layout, settings.network).start()

    bus = transport.in_process(conf)
    drivers = loading.load(conf)
    conductor = conductor_service.Conductor(conf, bus, database, drivers)
    client = conductor_rpc.ConductorClient(bus)
    agent = steering_agent.Agent(conf, client)
    steering_rpc.server(bus, HOST, agent).start()
    conductor.start()
    agent.start()
    api = app.make_app(
        conf,
        database=database,
        conductor=client,
        compute=drivers.compute,
        volumes=drivers.volume,
        keys=drivers.keys,
    )
    for option, registry in (
        ('exporter_port', exporter.registry(conf, bus, lambda: database)),
        ('conductor_port', conductor_metrics.REGISTRY),
        ('api_port', api_metrics.REGISTRY),
    ):
        metrics.serve(conf, option, registry)
    _serve(api, layout, settings)

    progress.record(layout, progress.Stage.LISTENING)
    while not conductor.settled():
        time.sleep(0.1)
    progress.record(layout, progress.Stage.SETTLED)
    while True:
        signal.pause()


def main() -> None:
    privileged.context.set_client_mode(False)
    try:
        _run(Layout(sys.argv[1]))
    except (errors.StormError, cfg.Error) as error:
        print(error, file=sys.stderr)  # "up" shows the last line.
    except Exception:
        traceback.print_exc()
    finally:
        # Threads that have started would keep a broken daemon alive.
        os._exit(1)


if __name__ == '__main__':
    main()
