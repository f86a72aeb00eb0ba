"""openstack storm binding ..., and chain add volume"""

from osc_lib import exceptions

from storm import client
from storm.client import lineage
from storm.osc import advice
from storm.osc import arguments
from storm.osc import base
from storm.osc import display
from storm.osc import key
from storm.osc import lists
from storm.osc import member
from storm.osc import replication


class Show(base.Show):
    """Shows a binding."""

    def present(self, item: client.Document) -> client.Document:
        return display.with_store(item, self.exact)


class AddVolume(Show):
    """Add a detached volume to a chain

    A chain that encrypts or otherwise changes what is stored takes only a
    blank volume, unless it is to adopt it.
    """

    examples = (
        'chain add volume vault data --wait',
        'chain add volume vault old --adopt --key-file passphrase --wait',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_chain(parser)
        arguments.add_volume(parser)
        adoption = parser.add_mutually_exclusive_group()
        adoption.add_argument(
            '--adopt',
            action='store_true',
            help="Take a volume that is already in the chain's format, and "
            'format nothing',
        )
        adoption.add_argument(
            '--adopt-if-kept',
            action='store_true',
            help='Adopt the volume only if it has left a chain like this one '
            'with --keep-data (API 1.6)',
        )
        parser.add_argument(
            '--key-file',
            metavar='<file>',
            help='With --adopt: the LUKS passphrase ("-" is standard input). '
            'Not needed for a volume removed with --keep-data',
        )
        parser.add_argument(
            '--force',
            action='store_true',
            help='With --adopt: take the volume although it was last written '
            'through other services, or is a stale copy',
        )
        arguments.add_wait(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        if args.force and not args.adopt:
            raise exceptions.CommandError('--force needs --adopt')
        passphrase = None
        if args.key_file is not None:
            if not args.adopt:
                raise exceptions.CommandError('--key-file needs --adopt')
            passphrase = key.read_file(args.key_file)
        binding = self.storm.bindings.create(
            self.find.chain(args.chain)['id'],
            args.volume,
            adopt=args.adopt,
            passphrase=passphrase,
            force=args.force,
            adopt_if_kept=args.adopt_if_kept,
        )
        if args.wait:
            wait = self.storm.bindings.wait
            return self.wait(args, wait, binding['id'], display.bound(binding))
        return binding


class RotateBinding(Show):
    """Change the passphrase of an encrypted volume

    The volume may be attached. With --wait, the old key is then deleted,
    unless a snapshot, a backup or another volume needs it.
    """

    examples = ('binding rotate data --wait',)

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_volume(parser)
        parser.add_argument(
            '--key-file',
            metavar='<file>',
            help='The new passphrase ("-" is standard input). By default '
            'StorM makes one',
        )
        arguments.add_wait(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        bindings = self.storm.bindings
        given = None if args.key_file is None else key.read_file(args.key_file)
        before = self.find.binding(args.volume)
        binding = bindings.rotate(before['id'], given)
        if args.wait:
            binding = self.wait(
                args,
                bindings.wait_rotated,
                binding['id'],
                display.bound(binding),
            )
            if binding['key_ref'] == before['key_ref']:
                raise exceptions.CommandError(
                    'the rotation was given up, and the volume keeps its key; '
                    '"openstack storm event list" has the reason'
                )
            key.delete_spent(self, before)
        self.tell(
            'A recovery kit from before the rotation needs the old key: '
            'make a new one.'
        )
        return binding


class ListBinding(lists.VolumeList):
    """List the volumes that are in chains"""

    examples = ('binding list --chain vault --long',)

    fields = (
        'id',
        'chain_id',
        'volume_id',
        'volume_name',
        'size',
        'provisioning_status',
        'operating_status',
    )
    long_fields = (
        'status_reason',
        'format_state',
        'coverage',
        'key_ref',
        'store_binding_id',
        'created_at',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--clones-of',
            metavar='<volume>',
            help="List only the clones in this volume's store (name or ID)",
        )
        arguments.add_status(parser)
        arguments.add_limit(parser)

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        filters = self.filters(args)
        if args.clones_of is not None:
            first = self.find.binding(args.clones_of)
            filters['store_binding_id'] = lineage.store_of(first)
        return self.storm.bindings.list(
            provisioning_status=args.status, limit=args.limit, **filters
        )


class ShowBinding(Show):
    """Show a volume's membership of a chain

    With dedup or disperse, "store" has the health, the room and what is saved.
    """

    examples = ('binding show data',)

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'binding',
            metavar='<binding>',
            help="The binding's ID, or its volume's name or ID",
        )
        arguments.add_wait(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        binding = self._find(args.binding)
        if args.wait:
            binding = self.wait(
                args,
                self.storm.bindings.wait_rotated,
                binding['id'],
                display.bound(binding),
            )
        return (
            binding
            | replication.summary(self.storm, binding['id'])
            | member.summary(self.storm, binding)
        )

    def _find(self, name: str) -> client.Document:
        try:
            return self.storm.bindings.get(name)
        except client.errors.NotFound as no_binding:
            try:
                return self.find.binding(name)
            except client.errors.NotFound:
                no_binding.add_note(advice.SEE_BINDINGS)
                raise no_binding from None
