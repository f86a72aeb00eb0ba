"""openstack storm binding copy ..., and binding choose"""

from storm import client
from storm.client import members
from storm.client import path
from storm.osc import arguments
from storm.osc import base
from storm.osc import display
from storm.osc import notes
from storm.osc import orders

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
        listed = self.storm.replication.members(binding['id'])
        if path.has_members(binding):
            self.tell(
                f'There are none: {display.bound(binding)} is dispersed. See '
                '"openstack storm binding member list".'
            )
        return [m for m in listed if args.witnesses or m['role'] != 'witness']

    def present(self, item: client.Document) -> client.Document:
        done, total = _rebuilt(item)
        share = f'{100 * done // total}%' if total else None
        reasons = filter(None, (item['differs'], item['status_reason']))
        return item | {
            'progress': share,
            'status_reason': '; '.join(reasons) or None,
        }


class _Order(orders.Order):
    noun = 'copy'

    @property
    def calls(self) -> members.Members:
        return self.storm.replication

    def measure(self, whole: client.Document) -> tuple[str, int, int]:
        rebuilds = map(_rebuilt, whole['members'])
        rebuilt, total = map(sum, zip((0, 0), *rebuilds, strict=True))
        return 'rebuilding', rebuilt, total


class RebuildCopy(_Order):
    """Overwrite one copy, all of it, from a current one

    The volume may be attached. With --wait, it ends once the copy is in sync.
    """

    examples = ('binding copy rebuild data data-copy-1 --wait',)

    def order(self, args: base.Arguments) -> None:
        self.rebuild(args)


class ReplaceCopy(_Order):
    """Have a new volume take the place of a copy or a witness

    The old one is deleted once the new one is in sync, and --wait waits for
    that. The volume may be attached.
    """

    examples = ('binding copy replace data data-copy-1 --wait',)

    def order(self, args: base.Arguments) -> None:
        self.replace(args)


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
