"""openstack storm binding ..., and the chain commands that take a volume."""

import sys

from osc_lib import exceptions

from storm import client
from storm.model import catalogue
from storm.osc import advice
from storm.osc import arguments
from storm.osc import base
from storm.osc import display
from storm.osc import key
from storm.osc import lists
from storm.osc import notes
from storm.osc import replication


class AddVolume(base.Show):
    """Add a detached volume to a chain

    A chain that encrypts or otherwise changes what is stored takes only a
    blank volume, unless it is to adopt it.
    """

    examples = (
        'chain add volume vault data --wait',
        'chain add volume vault old --adopt --key-file passphrase --wait',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        _add_chain_and_volume(parser)
        parser.add_argument(
            '--adopt',
            action='store_true',
            help="Take a volume that is already in the chain's format, and "
            'format nothing',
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
            passphrase = _read_key(args.key_file)
        binding = self.storm.bindings.create(
            self.find.chain(args.chain)['id'],
            args.volume,
            adopt=args.adopt,
            passphrase=passphrase,
            force=args.force,
        )
        if args.wait:
            wait = self.storm.bindings.wait
            return self.wait(args, wait, binding['id'], display.bound(binding))
        return binding


class RemoveVolume(base.Command):
    """Remove a detached volume from its chain

    If the data cannot be read without the chain, or the latest may be only on
    the volume's copies, say what becomes of it.
    """

    examples = ('chain remove volume vault data --keep-data --wait',)

    def add_arguments(self, parser: base.Parser) -> None:
        _add_chain_and_volume(parser)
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
        arguments.add_wait(parser)

    def take_action(self, parsed_args: base.Arguments) -> None:
        bindings = self.storm.bindings
        owner = self.find.chain(parsed_args.chain)
        binding = bindings.find_by_volume(
            parsed_args.volume, **self.storm.chains.scope(owner)
        )
        copies = replication.of(self.storm, binding['id'])
        stale = copies and copies['stale']
        kept = notes.Notes(self.storm, binding, 'copies-kept')
        binding = bindings.delete(binding['id'], parsed_args.disposition)
        if stale and binding['disposition'] == 'keep':
            self.tell(
                f'The volume may be stale, since {stale}. Unless it proves '
                'current, its copies stay as volumes of your own, and the '
                'event "copies-kept" says which are current.'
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


class RotateBinding(base.Show):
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
        given = None if args.key_file is None else _read_key(args.key_file)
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
        'created_at',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        arguments.add_status(parser)
        arguments.add_limit(parser)

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        return self.storm.bindings.list(
            provisioning_status=args.status,
            limit=args.limit,
            **self.filters(args),
        )


class ShowBinding(base.Show):
    """Show a volume's membership of a chain"""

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
        return binding | replication.summary(self.storm, binding['id'])

    def _find(self, name: str) -> client.Document:
        try:
            return self.storm.bindings.get(name)
        except client.errors.NotFound as no_binding:
            try:
                return self.find.binding(name)
            except client.errors.NotFound:
                no_binding.add_note(advice.SEE_BINDINGS)
                raise no_binding from None


def _add_chain_and_volume(parser: base.Parser) -> None:
    arguments.add_chain(parser)
    arguments.add_volume(parser)


def _read_key(path: str) -> bytes:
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
