"""storm-steering-agent: keep the gateways and flows of one host."""

from collections.abc import Sequence
import logging
import os
import pathlib
import signal
import threading

from oslo_config import cfg

from storm import privileged
from storm.agent.steering import agent as steering_agent
from storm.agent.steering import memory
from storm.common import service
import storm.conf
from storm.rpc import conductor
from storm.rpc import steering
from storm.rpc import transport

LOG = logging.getLogger('storm.cmd.steering_agent')


def main(argv: Sequence[str] | None = None) -> None:
    stop = threading.Event()
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: stop.set())
    conf = storm.conf.new()
    with service.reporting('storm-steering-agent'):
        service.configure(conf, argv)
        # oslo.privsep reads its section from the global configuration only.
        cfg.CONF(
            [],
            default_config_files=conf.config_file,
            default_config_dirs=conf.config_dirs,
        )
        # Root has no need of a helper process.
        privileged.context.set_client_mode(os.geteuid() != 0)
        # Refuse a bad value now, not in the middle of a round.
        dict(conf.steering)
        bus = transport.from_config(conf)
        host = conf.steering.host
        agent = steering_agent.Agent(
            conf,
            conductor.ConductorClient(bus),
            memory.Memory(pathlib.Path(conf.steering.state_dir), host),
        )
        server = steering.server(bus, host, agent)
    agent.start()
    # This waits for the broker, which neither repairs nor stopping may do.
    threading.Thread(target=server.start, daemon=True).start()
    LOG.info('Steering for host %s', host)
    stop.wait()
    agent.stop()
    logging.shutdown()
    # Calls in hand could wait for ever on a broker that is away. Their
    # callers try again.
    os._exit(0)


if __name__ == '__main__':
    main()
