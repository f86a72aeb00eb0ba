"""openstack storm key ..."""

import contextlib

from oslo_utils import uuidutils

from storm import client
from storm.osc import base


class ListKey(base.ProjectList):
    """List the keys that StorM has kept

    A key is kept when its volume leaves a chain or gets a new key. It is
    spent if the volume itself no longer opens with it.
    """

    fields = ('id', 'volume_id', 'key_ref', 'spent', 'needed', 'needed_by')

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        _add_volume(parser)

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        return self.storm.keys.list(
            all_projects=args.all_projects,
            volume_id=_volume_id(self.storm, args.volume),
        )


class DeleteKey(base.Command):
    """Delete kept keys for good

    One that a volume, a snapshot or a backup needs is refused.
    """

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

    def add_arguments(self, parser: base.Parser) -> None:
        _add_volume(parser)
        parser.add_argument(
            '--dry-run',
            action='store_true',
            help='Only say which keys would be deleted',
        )

    def take_action(self, parsed_args: base.Arguments) -> None:
        kept = self.storm.keys.list(
            volume_id=_volume_id(self.storm, parsed_args.volume)
        )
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


def _add_volume(parser: base.Parser) -> None:
    parser.add_argument(
        '--volume',
        metavar='<volume>',
        help='Only those of this volume (ID, or name if it is bound)',
    )


def _volume_id(storm: client.Client, volume: str | None) -> str | None:
    if volume is None or uuidutils.is_uuid_like(volume):
        return volume
    return str(storm.bindings.find_by_volume(volume)['volume_id'])
