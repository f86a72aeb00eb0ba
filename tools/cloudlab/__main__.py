"""The commands of tools/lab that run inside the lab."""

import argparse
import sys

from cloudlab import control
from cloudlab import layout
import harness


def _status() -> None:
    stopped = False
    for name, service in control.catalogue().items():
        if process := control.process(name):
            print(f'{name:24} pid {process.pid}')
        elif service.on_demand:
            print(f'{name:24} on demand')
        else:
            print(f'{name:24} STOPPED')
            stopped = True
    sys.exit(stopped)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog='lab')
    commands = parser.add_subparsers(dest='command', required=True)
    commands.add_parser('up').add_argument('--network', choices=('ovs', 'ovn'))
    commands.add_parser('upload').add_argument('image')
    commands.add_parser('status')
    for name in 'start', 'stop', 'restart', 'kill':
        commands.add_parser(name).add_argument('service', nargs='+')
    return parser.parse_args()


def main() -> None:
    arguments = _parse()
    if not layout.ROOT.is_mount():
        sys.exit('lab: this would change the real host; use tools/lab')
    # openstacksdk is slow to import, so only the commands that use it do.
    match arguments.command:
        case 'up':
            from cloudlab import bringup

            bringup.up(arguments.network)
        case 'upload':
            from cloudlab import resources

            getattr(resources, f'upload_{arguments.image}')()
        case 'status':
            _status()
        case command:
            getattr(control, command)(*arguments.service)


try:
    main()
except (control.ServiceError, harness.CommandFailed, TimeoutError) as error:
    sys.exit(f'lab: {error}')
