"""openstack storm binding member ..."""

from storm import client
from storm.client import members
from storm.client import path
from storm.osc import arguments
from storm.osc import base
from storm.osc import display
from storm.osc import orders


class ListMember(base.List):
    """List the members of a dispersed volume, the original included"""

    examples = ('binding member list data',)

    fields = (
        'volume_id',
        'volume_name',
        'role',
        'backend',
        'state',
        'stage',
        'status_reason',
    )
    long_fields = ('id', 'lost', 'synced_at', 'failed_at')

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_volume(parser)

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        binding = owner(self, self.find.binding(args.volume))
        dispersal = self.storm.dispersal.get(binding['id'])
        if dispersal is None:
            self.tell(
                f'There are none: {display.bound(binding)} is not dispersed. '
                'For a replicated one, see "openstack storm binding copy '
                'list".'
            )
            return []
        if dispersal['shared_backend']:
            self.tell(f'Warning: {dispersal["shared_backend"]}.')
        return list(dispersal['members'])


class _Order(orders.Order):
    noun = 'member'
    #: The API tells only what is left to move. This is the most so far.
    _total = 0

    @property
    def calls(self) -> members.Members:
        return self.storm.dispersal

    def find_binding(self, name: str) -> client.Document:
        return owner(self, self.find.binding(name))

    def measure(self, whole: client.Document) -> tuple[str, int, int]:
        left = whole['bytes_to_move']
        self._total = max(self._total, left) if left else 0
        return 'moving data', self._total - left, self._total


class RebuildMember(_Order):
    """Restore what one member should hold, from the others

    A member that holds other data is overwritten, and so is an original that
    was replaced. The volume may be attached. With --wait, it ends once the
    member is in sync.
    """

    examples = ('binding member rebuild data data-member-3f2a9c1e --wait',)

    def order(self, args: base.Arguments) -> None:
        self.rebuild(args)


class ReplaceMember(_Order):
    """Have a new volume take the place of a member

    The old one is deleted once the others hold all its data, and --wait waits
    for that. The original is only set aside: hosts still attach by it. The
    volume may be attached.
    """

    examples = ('binding member replace data data-member-3f2a9c1e --wait',)

    def order(self, args: base.Arguments) -> None:
        self.replace(args)


def owner(command: base.Command, binding: client.Document) -> client.Document:
    """Give the binding whose members hold this one's data."""
    if not binding.get('store_binding_id'):
        return binding
    first = command.storm.bindings.get(binding['store_binding_id'])
    command.tell(
        f'As a clone, {display.bound(binding)} shares the store of '
        f'{display.bound(first)}.'
    )
    return first


def summary(storm: client.Client, binding: client.Document) -> client.Document:
    """Give the fields that ``binding show`` adds for a dispersed volume."""
    if not path.has_members(binding):
        return {}
    dispersal = storm.dispersal.get(binding['id'])
    if dispersal is None:
        return {}
    states = [each['state'] for each in dispersal['members']]
    return {
        'members': dispersal['members_wanted'],
        'members_in_sync': states.count('in-sync'),
        'parity': dispersal['parity'],
    }
