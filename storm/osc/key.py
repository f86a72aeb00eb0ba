"""openstack storm key ..."""

import contextlib
import sys

from osc_lib import exceptions

from storm import client
from storm.model import catalogue
from storm.osc import arguments
from storm.osc import base
from storm.osc import lists


class ListKey(lists.ProjectList):
    """List the keys that StorM has kept

    A key is kept when its volume leaves a chain or gets a new key. It is
    spent if the volume itself no longer opens with it.
    """

    examples = ('key list --volume data',)

    fields = ('id', 'volume_id', 'key_ref', 'spent', 'needed', 'needed_by')
    long_fields = ('chain_id', 'created_at')

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        _add_volume(parser)
        parser.add_argument(
            '--key-ref',
            metavar='<key-ref>',
            help='List only the records of this key in the key store',
        )
        arguments.add_limit(parser)

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        filters = self.filters(args)
        if args.volume is not None:
            filters['volume_id'] = self.find.volume_id(args.volume, **filters)
        return self.storm.keys.list(
            key_ref=args.key_ref, limit=args.limit, **filters
        )


class ShowKey(base.Show):
    """Show a kept key, without its passphrase"""

    examples = ('key show $KEY',)

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'id', metavar='<key>', help='An ID that "key list" shows'
        )

    def fetch(self, args: base.Arguments) -> client.Document:
        return self.storm.keys.get(args.id)


class DeleteKey(base.Command):
    """Delete kept keys for good

    One that a volume, a snapshot or a backup needs is refused.
    """

    examples = ('key delete $KEY',)

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'keys',
            metavar='<key>',
            nargs='+',
            help='The IDs that "key list" shows',
        )

    def take_action(self, parsed_args: base.Arguments) -> None:
        base.for_each(parsed_args.keys, self.storm.keys.delete)


class PruneKey(base.Command):
    """Delete, for good, every kept key that nothing needs"""

    examples = ('key prune --dry-run',)

    def add_arguments(self, parser: base.Parser) -> None:
        _add_volume(parser)
        parser.add_argument(
            '--dry-run',
            action='store_true',
            help='Only say which keys would be deleted',
        )

    def take_action(self, parsed_args: base.Arguments) -> None:
        volume_id = None
        if parsed_args.volume is not None:
            volume_id = self.find.volume_id(parsed_args.volume)
        kept = self.storm.keys.list(volume_id=volume_id)
        unneeded = {key['id']: key for key in kept if not key['needed']}

        def prune(key_id: str) -> None:
            if not parsed_args.dry_run:
                # Volumes may share a key, whose records then go together.
                with contextlib.suppress(client.errors.NotFound):
                    self.storm.keys.delete(key_id)
            verb = 'Would delete' if parsed_args.dry_run else 'Deleted'
            key = unneeded[key_id]
            self.tell(
                f'{verb} key {key["key_ref"]} of volume {key["volume_id"]}.'
            )

        base.for_each(unneeded, prune)
        if not unneeded:
            self.tell('There is no key to prune.')


def delete_spent(command: base.Command, binding: client.Document) -> None:
    """Delete the keys that a binding had, if they are now of no use.

    Only the tenant's token can delete a key from Barbican. A failure is no
    failure of the command, whose own work is done.
    """
    had = {binding['key_ref'], binding.get('other_key_ref')}
    keys = command.storm.keys
    try:
        for key in keys.list(volume_id=binding['volume_id']):
            if not (key['key_ref'] in had and key['spent']):
                continue
            if key['needed']:
                command.tell(
                    f'The old key, {key["key_ref"]}, is kept, since it is '
                    f'needed by {key["needed_by"]}.'
                )
            else:
                keys.delete(key['id'])
    except client.errors.TooOld:
        pass  # Such a server deletes them itself.
    except client.errors.ClientError as error:
        command.tell(
            f'The old key may still be stored ({error}). To delete it: '
            'openstack storm key prune'
        )


def read_file(path: str) -> bytes:
    """Read the passphrase that --key-file names."""
    most = catalogue.MAX_PASSPHRASE_BYTES
    try:
        with sys.stdin.buffer if path == '-' else open(path, 'rb') as file:
            passphrase = file.read(most + 1)
    except OSError as error:
        raise exceptions.CommandError(
            f'cannot read key file {path!r}: {error.strerror}'
        ) from None
    if not 0 < len(passphrase) <= most:
        raise exceptions.CommandError(
            f'key file {path!r} must hold 1 to {most} bytes'
        )
    return passphrase


def _add_volume(parser: base.Parser) -> None:
    parser.add_argument(
        '--volume',
        metavar='<volume>',
        help='Only those of this volume (name or ID)',
    )
