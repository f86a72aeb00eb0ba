"""openstack storm incident ..."""

from storm import client
from storm.osc import arguments
from storm.osc import base
from storm.osc import display
from storm.osc import lists
from storm.osc import restoring


def _add_incident(parser: base.Parser) -> None:
    parser.add_argument('id', metavar='<incident>', help="The incident's ID")


class ListIncident(lists.BindingList):
    """List ransomware incidents"""

    examples = ('incident list --state open',)

    fields = (
        'id',
        'volume_name',
        'state',
        'held',
        'damaged',
        'started_at',
        'clean_snapshot_at',
    )
    long_fields = (
        'volume_id',
        'chain_id',
        'clean_snapshot_id',
        'restored_volume_id',
        'decided_at',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--state',
            choices=('open', 'released', 'dismissed'),
            help='List only those in this state',
        )
        arguments.add_limit(parser)

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        filters = self.filters(args)
        return self.storm.incidents.list(
            state=args.state, limit=args.limit, **filters
        )


class ShowIncident(base.Show):
    """Show a ransomware incident, with its evidence"""

    examples = ('incident show $INCIDENT',)

    def add_arguments(self, parser: base.Parser) -> None:
        _add_incident(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        incident = self.storm.incidents.get(args.id)
        if args.formatter == 'table' and incident['evidence']:
            # A line for each, or the table would fit no terminal.
            incident['evidence'] = [
                f'{each["signal"]} ({each["files"]}) {each.get("message", "")}'
                for each in incident['evidence']['signals']
            ]
        return incident


class ListFile(base.List):
    """List the files that an incident has damaged"""

    examples = ('incident file list $INCIDENT -f csv > damaged.csv',)

    fields = ('path', 'how', 'new_path', 'held', 'filesystem')
    long_fields = ('path_hex', 'new_path_hex')

    def add_arguments(self, parser: base.Parser) -> None:
        _add_incident(parser)
        arguments.add_limit(parser)

    def columns(self, args: base.Arguments) -> list[str]:
        exact = self.long_fields if self.exact else ()
        return list(dict.fromkeys([*super().columns(args), *exact]))

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        files = self.storm.incidents.files(args.id, limit=args.limit)
        for file in files:
            for field in 'path', 'new_path':
                file[field] = display.path(file, args.formatter, field)
        return files


class _Decide(base.Command):
    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'ids', metavar='<incident>', nargs='+', help="The incidents' IDs"
        )
        arguments.add_wait(parser)

    def decide(self, incident_id: str) -> client.Document:
        raise NotImplementedError

    def take_action(self, parsed_args: base.Arguments) -> None:
        released = self.storm.incidents.wait_released
        self.change_each(
            parsed_args, parsed_args.ids, self.decide, released, 'incident'
        )


class ReleaseIncident(_Decide):
    """Let the writes through that are held for incidents

    If the attack goes on, so does the damage. The incident stays, and keeps
    the volume's snapshots as they are.
    """

    examples = ('incident release $INCIDENT --wait',)

    def decide(self, incident_id: str) -> client.Document:
        return self.storm.incidents.release(incident_id)


class DismissIncident(_Decide):
    """Close incidents, as false alarms or as dealt with

    Held writes go through. New snapshots then replace the old ones, so
    restore first.
    """

    examples = ('incident dismiss $INCIDENT --wait',)

    def decide(self, incident_id: str) -> client.Document:
        return self.storm.incidents.dismiss(incident_id)


class RestoreIncident(restoring.Restore):
    """Make a new bound volume from the last clean snapshot

    The damaged volume, and any hold on it, stay as they are. With dedup or
    disperse, the new volume is a clone in the same store.
    """

    examples = ('incident restore $INCIDENT --name data-clean --wait',)

    def add_arguments(self, parser: base.Parser) -> None:
        _add_incident(parser)
        parser.add_argument(
            '--snapshot',
            metavar='<snapshot>',
            help='Use this snapshot of the volume, clean or not (ID)',
        )
        super().add_arguments(parser)

    def begin(self, args: base.Arguments) -> client.Document:
        return self.storm.incidents.restore(
            args.id, snapshot_id=args.snapshot, **self.choices(args)
        )
