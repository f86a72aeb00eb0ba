"""openstack storm chain remove volume"""

from storm import client
from storm.client import path
from storm.osc import arguments
from storm.osc import base
from storm.osc import display
from storm.osc import key
from storm.osc import notes
from storm.osc import replication


class RemoveVolume(base.Command):
    """Remove a detached volume from its chain

    If the data cannot be read without the chain, or the latest may be only on
    the volume's copies, say what becomes of it. A store's snapshots and
    members are kept or destroyed with the data. Its clones must leave first.
    """

    examples = ('chain remove volume vault data --keep-data --wait',)

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_chain(parser)
        arguments.add_volume(parser)
        choice = parser.add_mutually_exclusive_group()
        for disposition, text in (
            ('keep', 'Keep the data and its key, to be adopted again'),
            ('destroy', 'Destroy the data for good, leaving a blank volume'),
            ('abandon', 'Leave the volume as it is, though its key is lost'),
        ):
            choice.add_argument(
                f'--{disposition}-data',
                dest='disposition',
                action='store_const',
                const=disposition,
                help=text,
            )
        arguments.add_yes(parser)
        arguments.add_wait(parser)

    def take_action(self, parsed_args: base.Arguments) -> None:
        bindings = self.storm.bindings
        owner = self.find.chain(parsed_args.chain)
        binding = bindings.find_by_volume(
            parsed_args.volume, **self.storm.chains.scope(owner)
        )
        if parsed_args.disposition == 'destroy':
            self._mind_snapshots(parsed_args, binding)
        members = []
        if path.has_members(binding):
            members = self.storm.dispersal.members(binding['id'])
        copies = replication.of(self.storm, binding['id'])
        stale = copies and copies['stale']
        kind = 'members-kept' if members else 'copies-kept'
        kept = notes.Notes(self.storm, binding, kind)
        binding = bindings.delete(binding['id'], parsed_args.disposition)
        if stale and binding['disposition'] == 'keep':
            self.tell(
                f'The volume may be stale, since {stale}. Unless it proves '
                'current, its copies stay as volumes of your own, and the '
                'event "copies-kept" says which are current.'
            )
        if members and binding['disposition'] == 'keep':
            self.tell(
                'The members stay, as volumes of your own. The data lies on '
                'all of them, so delete none. "chain add volume --adopt" '
                'takes them back.'
            )
        if parsed_args.disposition == 'destroy' and not binding['disposition']:
            self.log.warning(
                'Nothing is destroyed: the chain has not formatted or adopted '
                'this volume, so it is left as it is'
            )
        if parsed_args.wait:
            self.wait(
                parsed_args,
                bindings.wait_deleted,
                binding['id'],
                display.bound(binding),
            )
            if binding['disposition'] == 'destroy':
                key.delete_spent(self, binding)
            if copies and (outcome := kept.new()):
                self._tell_of_copies(outcome, copies['members'])
            if members and (outcome := kept.new()):
                self._tell_of_members(outcome, members)

    def _mind_snapshots(
        self, args: base.Arguments, binding: client.Document
    ) -> None:
        """Those of the volume service would outlive the volume's data."""
        if not (binding.get('store') or binding.get('store_binding_id')):
            return
        within = self.storm.bindings.scope(binding)
        if not binding['store_binding_id']:
            within['store_binding_id'] = within.pop('binding_id')
            if self.storm.bindings.list(limit=1, **within):
                return  # The server refuses, and names the clones.
        if lost := self.storm.snapshots.list(kind='store', **within):
            self.confirm(
                args,
                f'Destroying the data of {display.bound(binding)} also '
                f'destroys its {display.count(len(lost), "snapshot")}.',
            )

    def _tell_of_members(
        self, kept: client.Document, members: list[client.Document]
    ) -> None:
        names = {each['volume_id']: each['volume_name'] for each in members}
        for volume_id in kept['members']:
            self.tell(
                f'Kept {display.volume(names.get(volume_id), volume_id)}.'
            )

    def _tell_of_copies(
        self, kept: client.Document, members: list[client.Document]
    ) -> None:
        names = {each['volume_id']: each['volume_name'] for each in members}
        for group, verdict in (
            ('current', 'is current'),
            ('stale', 'is not known to be current'),
        ):
            for volume_id in kept[group]:
                name = names.get(volume_id)
                named = f' Its name is {name!r}.' if name else ''
                self.tell(f'Volume {volume_id} {verdict}.{named}')
