"""openstack storm binding copy ..., binding verify and binding choose"""

from collections.abc import Callable
import contextlib

from osc_lib import exceptions

from storm import client
from storm.osc import arguments
from storm.osc import base
from storm.osc import display
from storm.osc import notes
from storm.osc import progress

_OVERDUE = 'sees no progress for this long'
_SERVED = 'healthy', 'degraded'


class ListCopy(base.List):
    """List the copies of a replicated volume, the original included"""

    examples = ('binding copy list data --witnesses',)

    fields = (
        'volume_id',
        'volume_name',
        'role',
        'backend',
        'state',
        'progress',
        'partial',
        'stage',
        'status_reason',
    )
    long_fields = (
        'id',
        'bytes_left',
        'bytes_total',
        'lost',
        'synced_at',
        'failed_at',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_volume(parser)
        parser.add_argument(
            '--witnesses',
            action='store_true',
            help='Also list the volumes that record which copy is current',
        )

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        binding = self.find.binding(args.volume)
        members = self.storm.replication.members(binding['id'])
        return [m for m in members if args.witnesses or m['role'] != 'witness']

    def present(self, item: client.Document) -> client.Document:
        done, total = _rebuilt(item)
        share = f'{100 * done // total}%' if total else None
        reasons = filter(None, (item['differs'], item['status_reason']))
        return item | {
            'progress': share,
            'status_reason': '; '.join(reasons) or None,
        }


class _Order(base.Command):
    """Gives an order about one member of a volume."""

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_volume(parser)
        parser.add_argument(
            'copy', metavar='<copy>', help="The copy's volume (name or ID)"
        )
        arguments.add_wait(parser, _OVERDUE)

    def order(self, args: base.Arguments) -> None:
        raise NotImplementedError

    def take_action(self, parsed_args: base.Arguments) -> None:
        self.binding = self.find.binding(parsed_args.volume)
        self.member = self.storm.replication.find(
            self.binding['id'], parsed_args.copy
        )
        self.order(parsed_args)

    def find_in(self, replication: client.Document) -> client.Document | None:
        members = replication['members']
        return next((m for m in members if m['id'] == self.member['id']), None)

    def follow(
        self, args: base.Arguments, done: Callable[[client.Document], bool]
    ) -> None:
        """With --wait, show any rebuild until ``done`` says so."""
        if not args.wait:
            return

        def show_and_judge(replication: client.Document) -> bool:
            rebuilds = map(_rebuilt, replication['members'])
            rebuilt, total = map(sum, zip((0, 0), *rebuilds, strict=True))
            if total:
                meter.measure('rebuilding', rebuilt, total)
            finished = done(replication)
            if not (total or finished):
                phase = f'Waiting: the volume is {replication["health"]}'
                meter.measure(phase, 0, 0, replication['status_reason'])
            return finished

        with contextlib.closing(progress.Meter(self.app.stderr)) as meter:
            self.storm.replication.wait_until(
                self.binding['id'], show_and_judge, args.wait_timeout
            )


class RebuildCopy(_Order):
    """Overwrite one copy, all of it, from a current one

    The volume may be attached. With --wait, it ends once the copy is in sync.
    """

    examples = ('binding copy rebuild data data-copy-1 --wait',)

    def order(self, args: base.Arguments) -> None:
        refusals = notes.Notes(self.storm, self.binding, 'rebuild-refused')

        def in_sync(replication: client.Document) -> bool:
            if refusal := refusals.new():
                raise client.errors.Failed(
                    f'the rebuild was refused: {refusal["reason"]}'
                )
            copy = self.find_in(replication)
            if copy is None:
                raise client.errors.Failed('the copy has left the volume')
            return copy['state'] == 'in-sync' and not copy['rebuild_ordered']

        self.storm.replication.rebuild(self.binding['id'], self.member['id'])
        self.follow(args, in_sync)


class ReplaceCopy(_Order):
    """Have a new volume take the place of a copy or a witness

    The old one is deleted once the new one is in sync, and --wait waits for
    that. The volume may be attached.
    """

    examples = ('binding copy replace data data-copy-1 --wait',)

    def order(self, args: base.Arguments) -> None:
        self.storm.replication.replace(self.binding['id'], self.member['id'])
        self.follow(args, lambda replication: not self.find_in(replication))


class ChooseCopy(_Order):
    """Declare one copy current, when StorM cannot prove which is

    The other copies are overwritten from it, so any later writes that only
    they hold are lost. One that cannot be reached is left as it is. With
    --wait, it ends once the volume is served again.
    """

    examples = ('binding choose data data-copy-1 --wait',)

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--force',
            action='store_true',
            help='Choose it even though a verification has outvoted it',
        )

    def order(self, args: base.Arguments) -> None:
        drops = notes.Notes(self.storm, self.binding, 'choice-dropped')

        def served(replication: client.Document) -> bool:
            if drop := drops.new():
                raise client.errors.Failed(
                    f'the choice was not carried out: {drop["reason"]}'
                )
            chosen = replication['choice'] is None
            return chosen and replication['health'] in _SERVED

        self.storm.replication.choose(
            self.binding['id'], self.member['id'], force=args.force
        )
        self.follow(args, served)


class VerifyBinding(base.List):
    """Compare the copies of a volume, and list each range that differs

    The volume may be attached, and nothing is repaired. The exit status is 1
    if any range differs. Repeating the command joins a comparison that is
    under way.
    """

    examples = ('binding verify data',)

    fields = ('offset', 'length', 'copies')

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_volume(parser)
        arguments.add_wait_timeout(parser, f'it {_OVERDUE}')

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        replication = self.storm.replication
        binding_id = self.find.binding(args.volume)['id']
        replication.verify(binding_id)
        with contextlib.closing(progress.Meter(self.app.stderr)) as meter:
            self.result = replication.wait_verified(
                binding_id,
                args.wait_timeout,
                lambda seen: meter.measure(
                    'verifying', seen['bytes_done'], seen['bytes_total']
                ),
            )
        if caveat := self.result['status_reason']:
            self.tell(f'Warning: {caveat}')
        members = replication.members(binding_id)
        for copy in members:
            if why := _why_not_compared(copy):
                name = display.volume(copy['volume_name'], copy['volume_id'])
                self.tell(f'Warning: {name} {why}, so it may be left out.')
        names = {each['volume_id']: each['volume_name'] for each in members}

        def named(ids: str) -> str:
            return ','.join(names.get(each) or each for each in ids.split(','))

        return [
            each | {'copies': named(each['copies'])}
            for each in self.result['ranges']
        ]

    def run(self, parsed_args: base.Arguments) -> int:
        status = super().run(parsed_args)
        count, listed = self.result['differences'], len(self.result['ranges'])
        if not count:
            self.tell('No range differs.')
            return status
        what = 'a range differs' if count == 1 else f'{count:,} ranges differ'
        if listed < count:
            what += f', of which the first {listed:,} are listed'
        raise exceptions.CommandError(
            f'{what}; "openstack storm binding copy rebuild" overwrites the '
            'copy that you do not trust'
        )


def of(storm: client.Client, binding_id: str) -> client.Document | None:
    """Give a binding's replication, which an older server has none of."""
    try:
        return storm.replication.get(binding_id)
    except client.errors.TooOld:
        return None


def summary(storm: client.Client, binding_id: str) -> client.Document:
    """Give the fields that ``binding show`` adds for a replicated volume."""
    replication = of(storm, binding_id)
    if replication is None:
        return {}
    in_sync = sum(
        each['role'] != 'witness' and each['state'] == 'in-sync'
        for each in replication['members']
    )
    return {
        'copies': replication['copies'],
        'copies_in_sync': in_sync,
        'copies_partial': replication['partial'],
        'replication': replication['health'],
        'replication_reason': replication['status_reason'],
        'shared_backend': replication['shared_backend'],
        'stale': replication['stale'],
    }


def _rebuilt(member: client.Document) -> tuple[int, int]:
    """Give the bytes done and in all, or zeroes if there is no rebuild."""
    if member['state'] != 'rebuilding':
        return 0, 0
    total = member['bytes_total']
    return max(total - member['bytes_left'], 0), total


def _why_not_compared(member: client.Document) -> str | None:
    if member['role'] == 'witness' or not member['volume_id']:
        return None
    return None if member['state'] == 'in-sync' else f'is {member["state"]}'
