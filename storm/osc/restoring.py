"""openstack storm snapshot restore, clone and rollback"""

import abc
from typing import Any

from osc_lib import exceptions

from storm import client
from storm.client import lineage
from storm.osc import arguments
from storm.osc import base
from storm.osc import binding as binding_commands
from storm.osc import display
from storm.osc import key


class Restore(binding_commands.Show):
    """What restoring a snapshot shares with restoring for an incident."""

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            '--name',
            metavar='<name>',
            help='A name for the new volume (default: VOLUME-restored)',
        )
        parser.add_argument(
            '--chain',
            metavar='<chain>',
            help='Put the new volume in this chain, which must store data '
            "alike (name or ID; default: the old volume's, where a clone "
            'must stay)',
        )
        parser.add_argument(
            '--type',
            metavar='<volume-type>',
            help='For a clone: the type of its handle in Cinder, which holds '
            'no data',
        )
        parser.add_argument(
            '--key-file',
            metavar='<file>',
            help="For a clone: the snapshot's passphrase, if StorM lacks it "
            '("-" is standard input)',
        )
        arguments.add_wait(parser)

    def choices(self, args: base.Arguments) -> dict[str, Any]:
        choices = {'name': args.name, 'volume_type': args.type}
        if args.chain is not None:
            choices['chain_id'] = self.find.chain(args.chain)['id']
        if args.key_file is not None:
            choices['passphrase'] = key.read_file(args.key_file)
        return choices

    @abc.abstractmethod
    def begin(self, args: base.Arguments) -> client.Document:
        """Ask for the new volume."""

    def fetch(self, args: base.Arguments) -> client.Document:
        restore = self.begin(args)
        binding: client.Document = restore['binding']
        snapshot = restore['snapshot']
        new = display.volume(binding['volume_name'], binding['volume_id'])
        self.tell(
            f'Restoring the snapshot of {snapshot["created_at"]} to the new '
            f'{new}.'
        )
        if binding.get('store_binding_id'):
            self.tell(
                'It is a clone, which shares the store and its room. '
                '"openstack storm binding export" copies it out.'
            )
        if not snapshot['clean']:
            self.tell('That snapshot may hold damaged files.')
        if args.wait:
            return self.wait(
                args,
                self.storm.bindings.wait_rotated,
                binding['id'],
                display.bound(binding),
            )
        return binding


class RestoreSnapshot(Restore):
    """Make a new bound volume from a snapshot

    The snapshot and its volume stay as they are. Of a store's snapshot, this
    makes a clone.
    """

    examples = ('snapshot restore $SNAPSHOT --name data-monday --wait',)

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_snapshot(parser)
        super().add_arguments(parser)

    def begin(self, args: base.Arguments) -> client.Document:
        snapshot = self.find.snapshot(args.snapshot, args.volume)
        return self.storm.snapshots.restore(
            snapshot['id'], **self.choices(args)
        )


class CloneSnapshot(RestoreSnapshot):
    """Make a new volume that starts as a store's snapshot, and copy nothing

    The clone is in the same chain, and shares the store. The store's first
    volume cannot leave before it.
    """

    examples = ('snapshot clone monday --name trial --wait',)

    def begin(self, args: base.Arguments) -> client.Document:
        _require_store(self.find.snapshot(args.snapshot, args.volume))
        return super().begin(args)


class RollBack(binding_commands.Show):
    """Give a detached volume the data of a snapshot in its store

    What the volume holds now is lost, unless you take a snapshot first. Other
    snapshots stay, later ones too, and so do clones.
    """

    examples = (
        'snapshot rollback monday --wait',
        'snapshot rollback monday --volume trial --yes --wait',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_snapshot(
            parser, "The volume to roll back, if not the snapshot's own"
        )
        arguments.add_yes(parser)
        arguments.add_wait(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        snapshot, before = self._find(args)
        # The server sees to that too, but only after the question.
        splices = self.storm.splices.list(binding_id=before['id'])
        if not all(each['deleting'] for each in splices):
            raise exceptions.CommandError(
                f'{display.bound(before)} is attached; detach it first'
            )
        if not snapshot['clean']:
            self.tell('That snapshot may hold damaged files.')
        self.confirm(
            args,
            f'Rolling {display.bound(before)} back to '
            f'{display.snapshot(snapshot)} of {snapshot["created_at"]} loses '
            'what it holds now, unless another snapshot has that.',
        )
        binding = self.storm.snapshots.rollback(snapshot['id'], before['id'])
        if args.wait:
            wait = self.storm.bindings.wait_rolled_back
            binding = self.wait(
                args, wait, before['id'], display.bound(before)
            )
        return binding

    def _find(
        self, args: base.Arguments
    ) -> tuple[client.Document, client.Document]:
        """Give the snapshot and the binding. Its own snapshots go first."""
        if args.volume is None:
            snapshot = self.find.snapshot(args.snapshot, None)
            _require_store(snapshot)
            try:
                return snapshot, self.find.binding(snapshot['volume_id'])
            except client.errors.NotFound:
                remedy = (
                    'name a volume of its store with --volume'
                    if snapshot['store_binding_id']
                    else 'take it back first, with "chain add volume --adopt"'
                )
                raise exceptions.CommandError(
                    f'{display.bound(snapshot)} is in no chain; {remedy}'
                ) from None
        binding = self.find.binding(args.volume)
        try:
            snapshot = self.find.snapshot(args.snapshot, binding['volume_id'])
        except client.errors.NotFound:
            snapshot = self._in_store(args.snapshot, binding)
        _require_store(snapshot)
        return snapshot, binding

    def _in_store(
        self, name: str, binding: client.Document
    ) -> client.Document:
        store = lineage.store_of(binding)
        try:
            return self.storm.snapshots.find(name, store_binding_id=store)
        except client.errors.NotFound as error:
            error.add_note(
                f'Only the store of {display.bound(binding)} was searched. '
                '"openstack storm snapshot list --tree" shows each store.'
            )
            raise


def _require_store(snapshot: client.Document) -> None:
    if snapshot.get('kind') != 'store':
        raise exceptions.CommandError(
            f'{display.snapshot(snapshot)} is kept by the volume service, not '
            'by dedup or disperse; "openstack storm snapshot restore" copies '
            'it to a new volume'
        )
