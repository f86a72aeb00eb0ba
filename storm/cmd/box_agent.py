"""storm-box-agent: supervise the relays of one middle-box."""

import argparse
import fcntl
import logging
import os
import pathlib
import resource
import signal
import sys
import sysconfig

from storm.agent.middlebox import agent
from storm.agent.middlebox import identity
from storm.agent.middlebox import memory
from storm.agent.middlebox import relay
from storm.agent.middlebox import server
from storm.rpc import box

LOG = logging.getLogger(__name__)


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(':')
    if not (host and port.isdecimal() and int(port) < 65536):
        raise argparse.ArgumentTypeError(f'{text!r} is not HOST:PORT')
    return host, int(port)


def _mebibytes(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f'{text!r} is not a number of MiB')
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog='storm-box-agent',
        description='Supervise the relays of one StorM middle-box.',
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    for flag, metavar, default, text in (
        (
            '--boot-data',
            'FILE',
            '/etc/storm/boot-data.json',
            'who this box is',
        ),
        ('--state-dir', 'DIR', '/var/lib/storm', 'what outlives a reboot'),
        ('--runtime-dir', 'DIR', '/run/storm', 'a tmpfs, for secrets'),
    ):
        parser.add_argument(
            flag,
            metavar=metavar,
            default=default,
            help=text,
            type=pathlib.Path,
        )
    parser.add_argument(
        '--cache-dir',
        metavar='DIR',
        type=pathlib.Path,
        help='a file system for caches alone; without one, they take a part '
        "of the state directory's",
    )
    parser.add_argument(
        '--relay',
        metavar='PATH',
        default=os.path.join(sysconfig.get_path('scripts'), 'storm-relay'),
        help='the storm-relay program',
    )
    parser.add_argument(
        '--relay-memory',
        metavar='MIB',
        default=memory.default_limit() // memory.MIB,
        type=_mebibytes,
        help='what a relay that runs a plugin may use',
    )
    parser.add_argument(
        '--listen',
        metavar='HOST:PORT',
        default=f'0.0.0.0:{box.AGENT_PORT}',
        type=_address,
        help='where the conductor calls',
    )
    return parser


def _run(args: argparse.Namespace) -> None:
    try:
        boot = box.BootData.from_bytes(args.boot_data.read_bytes())
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f'cannot use {args.boot_data}: {error}') from None
    runtime_dir = args.runtime_dir.resolve()
    for directory in (args.state_dir, runtime_dir):
        directory.mkdir(parents=True, exist_ok=True)
    lock = os.open(runtime_dir / 'agent.lock', os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise ValueError(f'another agent is using {runtime_dir}') from None

    program = relay.Program(args.relay, args.relay_memory * memory.MIB)
    box_agent = agent.Agent(
        program, args.state_dir, runtime_dir, args.cache_dir
    )
    box_identity = identity.Identity(boot, args.state_dir)
    https = server.Server(args.listen, box_identity, box_agent)
    box_agent.start()
    LOG.info('Middle-box %s is listening', boot.box_id)
    https.serve_forever()


def main() -> int:
    args = _parser().parse_args()
    logging.basicConfig(
        level=logging.INFO, format='%(asctime)s %(levelname)s %(message)s'
    )
    os.umask(0o077)
    # A full box needs more descriptors than the usual 1024.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    # The agent may die anywhere, so there is nothing to tidy on the way out.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))
    try:
        _run(args)
    except (OSError, ValueError) as error:
        print(f'storm-box-agent: {error}', file=sys.stderr)
    return 1


if __name__ == '__main__':
    sys.exit(main())
