"""storm-standalone: run all of StorM on one host."""

import argparse
from collections.abc import Callable, Iterable, Sequence
import contextlib
import dataclasses
import errno
import json
import os
import pathlib
import shlex
import signal
import sys
from typing import Any

from storm import privileged
from storm.client import errors as client_errors
from storm.model import errors
from storm.standalone import attachments
from storm.standalone import backends
from storm.standalone import database
from storm.standalone import environment
from storm.standalone import hazards
from storm.standalone import lifecycle
from storm.standalone import luns
from storm.standalone import sizes
from storm.standalone import snapshots
from storm.standalone import space
from storm.standalone import status
from storm.standalone import urls
from storm.standalone import volumes
from storm.standalone.layout import DEFAULT_STATE_DIR
from storm.standalone.layout import Layout

PROGRAM = 'storm-standalone'
#: What ``status`` exits with when the instance is down, as init scripts do.
NOT_RUNNING = 3

_MAX_SECRET = 255

Arguments = argparse.Namespace
Command = Callable[[Layout, Arguments], None]


def up(layout: Layout, args: Arguments) -> None:
    """Start StorM, with every chain and attachment that it had."""
    if not lifecycle.up(layout):
        _warn('some chains are not back yet; see "openstack storm chain list"')
    state = shlex.quote(str(layout.state))
    print('StorM is up. To point the openstack command at it:')
    print(f'  eval "$({PROGRAM} env --state {state})"')


def down(layout: Layout, args: Arguments) -> None:
    """Stop StorM. Volumes, keys, chains and attachments are kept."""
    was_up = layout.is_up()
    lifecycle.down(layout, args.force)
    if not was_up:
        _warn(f'StorM was not running in {layout.state}')


def show_status(layout: Layout, args: Arguments) -> None:
    """Show what is running."""
    found = status.describe(layout)
    if args.json:
        print(json.dumps(found, indent=2))
    else:
        reason = f': {found["reason"]}' if found['reason'] else ''
        print(f'StorM is {found["state"]} in {layout.state}{reason}')
        if found['state'] != 'down':
            print(
                f'API {found["api_url"]}, storage network {found["subnet"]}, '
                f'{found["datapath"]} datapath\n'
            )
            columns = ['role', 'pid', 'chain', 'box', 'volume']
            _table(found['processes'], columns)
    if found['state'] == 'down':
        sys.exit(NOT_RUNNING)


def env(layout: Layout, args: Arguments) -> None:
    """Print the variables for openstack and the Open vSwitch tools."""
    ours = environment.variables(layout)
    for name in environment.conflicts(os.environ.keys() - ours.keys()):
        print(f'unset {name}')
    for name, value in ours.items():
        print(f'export {name}={shlex.quote(value)}')


def create_volume(layout: Layout, args: Arguments) -> None:
    """Make a volume in a sparse file, and print its id."""
    size = sizes.parse(args.size)
    print(volumes.Volumes(layout).create(args.name, size, args.backend).id)


def add_volume(layout: Layout, args: Arguments) -> None:
    """Make a volume of an existing iSCSI LUN, and print its id."""
    url = urls.Url.parse(args.url)
    if args.secret_file is not None:
        url = dataclasses.replace(url, secret=_read_secret(args.secret_file))
    luns.check_url(layout, url)
    if not args.no_check:
        luns.check_login(url)
    print(volumes.Volumes(layout).add(args.name, url).id)


def list_volumes(layout: Layout, args: Arguments) -> None:
    """List the volumes."""
    catalogue = volumes.Volumes(layout)
    rows = [catalogue.describe(volume) for volume in catalogue.all()]
    clones = {}
    # Whoever has lost the database needs this list, for the keys.
    with contextlib.suppress(errors.Unavailable):
        clones = database.clones(layout)
    for row in rows:
        row['clone_in'] = clones.get(row['id'])
        paths = snapshots.Snapshots(layout).paths(row['id'])
        row['snapshots'] = list(map(str, paths))
    if args.json:
        print(json.dumps(rows, indent=2))
        return
    names = {row['id']: row['name'] for row in rows}
    for row in rows:
        if original := row['member_of']:
            row['note'] = f'of {names.get(original, original)}'
        if first := row['clone_in']:
            row['note'] = f'a clone; its data is in {names.get(first, first)}'
        row['size'] = row['size'] and sizes.show(row['size'])
        row['source'] = row['path'] or row['url']
        row['key'] = ','.join(row['key_files'])
        if row['encrypted']:
            row['state'] += ',encrypted'
    columns = ['name', 'id', 'size', 'state', 'source', 'key']
    if len(backends.Backends(layout).all()) > 1:
        columns.append('backend')
    if any(row['note'] for row in rows):
        columns.append('note')
    _table(rows, columns)


def delete_volume(layout: Layout, args: Arguments) -> None:
    """Destroy a volume's file, or forget an existing LUN."""
    catalogue = volumes.Volumes(layout)
    volume = catalogue.get(args.name)
    volume.check_unclaimed()
    if database.has_binding(layout, volume.id):
        raise volume.bound_error()
    copies = snapshots.Snapshots(layout)
    if copies.paths(volume.id) and not args.cascade:
        raise errors.Conflict(
            f'volume {volume.name} has snapshots; to destroy them too, add '
            '--cascade'
        )
    # A dispersed volume's members have outlived its binding, or been kept.
    rest = catalogue.kept_with(volume) + catalogue.members_of(volume.id)
    copies.delete_all(volume.id)
    catalogue.delete(volume.id)
    apart = 'copy', 'witness', 'log'
    if names := [e.name for e in rest if e.state not in apart]:
        _warn(
            f'it was part of a store, whose other members stay: '
            f'{", ".join(names)}'
        )
    for path in catalogue.key_files(volume):
        _warn(f'{path} stays; delete it once no copy of the volume needs it')


def restore_key(layout: Layout, args: Arguments) -> None:
    """Write a lost key file again, from the copy that a running box has."""
    volume = volumes.Volumes(layout).get(args.name)
    print(hazards.restore_key(layout, volume.id))


def add_backend(layout: Layout, args: Arguments) -> None:
    """Let a directory, best on a disk of its own, hold copies and volumes."""
    places = backends.Backends(layout)
    layout.state.mkdir(mode=0o700, parents=True, exist_ok=True)
    with volumes.Volumes(layout).lock():
        added = places.add(args.name, pathlib.Path(args.directory))
    if beside := [
        other.name
        for other in places.all()
        if other != added and other.device() == added.device()
    ]:
        _warn(
            f'warning: back ends {added.name} and {", ".join(beside)} are on '
            'one file system, so copies on them would be lost together'
        )


def list_backends(layout: Layout, args: Arguments) -> None:
    """List the back ends."""
    catalogue = volumes.Volumes(layout)
    used = list(map(catalogue.backend, catalogue.all()))
    rows: list[dict[str, Any]] = [
        {
            'name': each.name,
            'directory': str(each.directory),
            'state': 'present' if each.is_present() else 'away',
            'free': each.free() if each.is_present() else None,
            'volumes': used.count(each.name),
        }
        for each in backends.Backends(layout).all()
    ]
    if args.json:
        print(json.dumps(rows, indent=2))
        return
    for row in rows:
        row['free'] = row['free'] and sizes.show(row['free'] >> 20 << 20)
    _table(rows, ['name', 'state', 'free', 'volumes', 'directory'])


def remove_backend(layout: Layout, args: Arguments) -> None:
    """Forget a back end that holds no volume."""
    catalogue, places = volumes.Volumes(layout), backends.Backends(layout)
    with catalogue.lock():
        backend = places.get(args.name)
        for volume in catalogue.all():
            if catalogue.backend(volume) == backend.name:
                raise errors.Conflict(
                    f'back end {backend.name} still has volume {volume.name}'
                )
        places.remove(backend)


def _kept_data(layout: Layout, volume: volumes.Volume) -> str | None:
    """Describe what a chain left on a volume, if it is of no use raw."""
    if volumes.Volumes(layout).is_encrypted(volume):
        return 'encrypted data'
    services = database.kept_services(layout, volume.id)
    if services not in ([], ['encrypt']):
        return f'data written through {", ".join(services)}'
    return None


def attach(layout: Layout, args: Arguments) -> None:
    """Print the URL of a volume: through its chain, if it is in one."""
    host = attachments.Attachments(layout)
    catalogue = volumes.Volumes(layout)
    url = host.attach(catalogue.get(args.volume))
    volume = catalogue.get(args.volume)
    if volume.state == 'attached' and (data := _kept_data(layout, volume)):
        _warn(
            f'warning: volume {volume.name} holds {data}, and this '
            'URL leads to it raw: a write, such as mkfs, destroys it. To '
            'read the data, detach it and add it to a chain with --adopt'
        )
    if volume.state == 'attached' and (reason := host.staleness(volume)):
        _warn(f'warning: volume {volume.name} may be stale: {reason}')
    if volume.state == 'bound' and volume.url and url.secret:
        if url.secret == volume.url.secret:
            _warn(
                "warning: the chain passes the host's own session through, so "
                "this URL holds the LUN's own CHAP secret, which also opens "
                'it around the chain'
            )
    if not url.suits_libiscsi():
        _warn(
            'warning: the CHAP account has one of / @ % ?, so QEMU and '
            'libiscsi may misread this URL; give them the account separately'
        )
    print(url.with_secret())


def detach(layout: Layout, args: Arguments) -> None:
    """Withdraw a volume's URL, and end the sessions that use it."""
    host = attachments.Attachments(layout)
    catalogue = volumes.Volumes(layout)
    volume = catalogue.get(args.volume)
    if not host.detach(volume, args.force):
        return
    _warn(f'released volume {volume.name}, whose binding the database lacks')
    members = catalogue.members_of(volume.id)
    if others := [each.name for each in members]:
        how = 'replicated, and a copy may be newer'
        if any(each.state == 'log' for each in members):
            how = 'written back, and its log may hold writes that it lacks'
        if catalogue.is_dispersed(volume):
            how = 'dispersed, and holds only a part, until it is adopted'
        _warn(f'warning: it was {how}; its members are {", ".join(others)}')
    for path in catalogue.key_files(volume):
        _warn(
            'to use its data: openstack storm chain add volume CHAIN '
            f'{volume.name} --adopt --key-file {shlex.quote(str(path))}'
        )


def _warn(text: str) -> None:
    print(f'{PROGRAM}: {text}', file=sys.stderr)


def _read_secret(path: str) -> str:
    with open(path, 'rb') as file:
        data = file.read(4 * _MAX_SECRET)
    secret = data.decode('utf-8-sig', errors='replace').rstrip('\r\n')
    if not (
        0 < len(secret) <= _MAX_SECRET
        and secret.isascii()
        and secret.isprintable()
    ):
        raise errors.Invalid(
            f'{path} must hold one line of 1 to {_MAX_SECRET} ASCII characters'
        )
    return secret


def _table(rows: Iterable[dict[str, Any]], columns: list[str]) -> None:
    lines = [[column.upper() for column in columns]]
    lines += [[str(row.get(c) or '-') for c in columns] for row in rows]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        print('  '.join(map(str.ljust, line, widths)).rstrip())


def _directory(text: str) -> str:
    if not text:
        # Most likely a shell variable that was not set.
        raise argparse.ArgumentTypeError('the directory is an empty string')
    return text


def _parser() -> argparse.ArgumentParser:
    # --state is taken before or after the command.
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument(
        '--state',
        metavar='DIR',
        type=_directory,
        default=argparse.SUPPRESS,
        help=f'where everything is kept (default: {DEFAULT_STATE_DIR})',
    )

    def add(group: Any, name: str, command: Command) -> Any:
        text = command.__doc__
        parser = group.add_parser(
            name, parents=[shared], help=text, description=text
        )
        parser.set_defaults(command=command)
        return parser

    parser = argparse.ArgumentParser(
        prog=PROGRAM, description='Run StorM on one host.', parents=[shared]
    )
    commands = parser.add_subparsers(metavar='COMMAND', required=True)
    add(commands, 'up', up)
    stops = [add(commands, 'down', down)]
    shows = [add(commands, 'status', show_status)]
    add(commands, 'env', env)
    add(commands, 'attach', attach).add_argument('volume', metavar='VOLUME')
    stops.append(add(commands, 'detach', detach))
    stops[-1].add_argument('volume', metavar='VOLUME')
    for stop in stops:
        stop.add_argument(
            '--force',
            action='store_true',
            help='go on even if that drops the last copy of a deleted file',
        )

    volume = commands.add_parser(
        'volume', parents=[shared], help='Create, add, list or delete volumes.'
    ).add_subparsers(metavar='ACTION', required=True)
    create = add(volume, 'create', create_volume)
    create.add_argument('name', metavar='NAME')
    create.add_argument(
        '--size', required=True, help='bytes, or with K, M, G or T, as in 10G'
    )
    create.add_argument(
        '--backend',
        metavar='NAME',
        default=backends.DEFAULT,
        help='the back end that gets the file',
    )
    existing = add(volume, 'add', add_volume)
    existing.add_argument('name', metavar='NAME')
    existing.add_argument(
        'url', metavar='URL', help=urls.FORM.replace('%', '%%')
    )
    existing.add_argument(
        '--secret-file',
        metavar='FILE',
        help='read the CHAP secret from here, keeping it off the command line',
    )
    existing.add_argument(
        '--no-check', action='store_true', help='do not try to log in first'
    )
    shows.append(add(volume, 'list', list_volumes))
    delete = add(volume, 'delete', delete_volume)
    delete.add_argument(
        '--cascade', action='store_true', help='destroy its snapshots too'
    )
    for named in delete, add(volume, 'restore-key', restore_key):
        named.add_argument('name', metavar='NAME')

    backend = commands.add_parser(
        'backend', parents=[shared], help='Add, list or remove back ends.'
    ).add_subparsers(metavar='ACTION', required=True)
    place = add(backend, 'add', add_backend)
    place.add_argument('name', metavar='NAME')
    place.add_argument('directory', metavar='DIRECTORY', type=_directory)
    shows.append(add(backend, 'list', list_backends))
    add(backend, 'remove', remove_backend).add_argument('name', metavar='NAME')
    for show in shows:
        show.add_argument('--json', action='store_true', help='print JSON')
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    args = _parser().parse_args(argv)
    os.umask(0o077)
    # After a plain "su", PATH lacks the directories of system programs.
    os.environ['PATH'] = (
        f'{os.environ.get("PATH", os.defpath)}:/usr/sbin:/sbin'
    )
    privileged.context.set_client_mode(False)
    try:
        layout = Layout(getattr(args, 'state', DEFAULT_STATE_DIR))
        # "up" says so itself, along with whatever else is missing.
        if os.geteuid() != 0 and args.command is not up:
            raise errors.Forbidden('run this as root')
        try:
            args.command(layout, args)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader has had enough. Python would flush again on its way out.
        os._exit(128 + signal.SIGPIPE)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = full and space.problem(layout)
        sys.exit(f'{PROGRAM}: {cause or error}')
    except (errors.StormError, client_errors.ClientError) as error:
        sys.exit(f'{PROGRAM}: {error}')
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == '__main__':
    main()
