"""openstack storm event ..."""

from collections.abc import Iterable, Sequence
import json
import os
import re
import select
from typing import Any

from cliff.formatters import value
from osc_lib import exceptions

from storm import client
from storm import model
from storm.osc import arguments
from storm.osc import base
from storm.osc import display
from storm.osc import lists
from storm.osc import moments
from storm.osc import typos

_SEVERITIES = [severity.value for severity in model.Severity]


def add_filters(parser: base.Parser) -> None:
    """Declare the filters that lists of events share with webhooks."""
    parser.add_argument(
        '--service',
        metavar='<service>',
        help='Only events of this service, or of "relay"',
    )
    parser.add_argument(
        '--type',
        metavar='<type>',
        action='append',
        default=[],
        help='Only events of this type (repeat it, or use commas, for more)',
    )
    parser.add_argument(
        '--severity', choices=_SEVERITIES, help='Only events of this severity'
    )
    parser.add_argument(
        '--min-severity',
        choices=_SEVERITIES,
        help='Only events of this severity or worse',
    )
    parser.add_argument(
        '--path',
        metavar='<path>',
        help='Only events of this file, or of this directory and all beneath',
    )
    parser.add_argument(
        '--rule', metavar='<rule>', help='Only the alerts of this rule'
    )


def chosen_filters(args: base.Arguments) -> dict[str, str]:
    """Give what ``add_filters`` has read, as the API takes it."""
    filters = {
        'service': args.service,
        'severity': args.severity,
        'min_severity': args.min_severity,
        'rule': args.rule,
    }
    if args.type:
        types = ','.join(args.type)
        filters['types' if ',' in types else 'type'] = types
    if args.path is not None:
        name = os.fsencode(re.sub('/+', '/', args.path))
        try:
            filters['path'] = name.decode()
        except UnicodeDecodeError:
            filters['path_hex'] = name.hex()
    return {key: text for key, text in filters.items() if text is not None}


class ListEvent(lists.BindingList):
    """List what services have reported, oldest first"""

    examples = (
        'event list --volume data --path /etc --since 10m',
        'event list --min-severity warning --limit 10 --follow',
    )

    fields = (
        'id',
        'time',
        'volume_id',
        'service',
        'type',
        'severity',
        'path',
        'details',
    )
    long_fields = (
        'chain_id',
        'binding_id',
        'middlebox_id',
        'epoch',
        'sequence',
        'created_at',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        add_filters(parser)
        parser.add_argument(
            '--search',
            metavar='<text>',
            help='Only events with this text, in any case, in a file name, '
            'the rule, the type, the service or the message (API 1.5)',
        )
        moments.add_range(parser)
        parser.add_argument(
            '--limit',
            metavar='<count>',
            type=arguments.positive,
            help='List only the newest <count> events',
        )
        parser.add_argument(
            '--follow',
            action='store_true',
            help='Then list each new event, one on a line, until interrupted',
        )

    def columns(self, args: base.Arguments) -> list[str]:
        fields = super().columns(args)
        # Scripts count these columns, and older ones expect no path.
        wanted = args.long or base.asks_for(args, 'path')
        if args.formatter in ('csv', 'value') and not wanted:
            fields.remove('path')
        return fields

    def fetch(self, args: base.Arguments) -> Iterable[client.Document]:
        filters = self.filters(args)
        for hint in typos.in_filters(
            self.storm, args, filters['all_projects']
        ):
            self.tell(hint)
        filters |= chosen_filters(args)
        filters |= {
            'since': args.since,
            'until': args.until,
            'search': args.search,
        }
        if not args.follow:
            events: Iterable[client.Document] = reversed(
                self.storm.events.list(
                    limit=args.limit, sort_dir='desc', **filters
                )
            )
        elif filters.pop('all_projects') or args.until or args.sort_columns:
            raise exceptions.CommandError(
                '--follow cannot be used with --until or --sort-column, nor '
                "for another project's events"
            )
        else:
            events = self.storm.events.follow(
                last=args.limit, warn=self.tell, idle=_check_reader, **filters
            )
        return (_with_path(event, args.formatter) for event in events)

    def produce_output(
        self,
        parsed_args: base.Arguments,
        column_names: Sequence[str],
        data: Iterable[Sequence[Any]],
    ) -> int:
        """A table or a JSON list would be written only at its end."""
        if not parsed_args.follow:
            return super().produce_output(
                parsed_args, column_names, list(data)
            )
        rows = self._flushing(data)
        if parsed_args.formatter == 'json':
            self.formatter = _JSONLines()
        elif parsed_args.formatter == 'table':
            self.formatter = value.ValueFormatter()
        elif parsed_args.formatter == 'yaml':
            # Lists of one, which add up to one list.
            for row in rows:
                super().produce_output(parsed_args, column_names, [row])
        return super().produce_output(parsed_args, column_names, rows)

    def _flushing(
        self, rows: Iterable[Sequence[Any]]
    ) -> Iterable[Sequence[Any]]:
        self.app.stdout.flush()
        for row in rows:
            yield row
            self.app.stdout.flush()


class ShowEvent(base.Show):
    """Show an event"""

    examples = ('event show $EVENT -f json',)

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument('id', metavar='<event>', help="The event's ID")

    def fetch(self, args: base.Arguments) -> client.Document:
        return self.storm.events.get(args.id)


class _JSONLines(value.ValueFormatter):
    def emit_list(
        self,
        column_names: Sequence[str],
        data: Iterable[Sequence[Any]],
        stdout: Any,
        parsed_args: base.Arguments,
    ) -> None:
        for row in data:
            item = dict(zip(column_names, row, strict=True))
            print(json.dumps(item), file=stdout)


def _check_reader() -> None:
    """Stop when "| head" has had enough, and not only at the next event."""
    output = select.poll()
    output.register(1, select.POLLERR)
    if output.poll(0):
        raise BrokenPipeError


def _with_path(event: client.Document, formatter: str) -> client.Document:
    details = event['details']
    path = display.path(details, formatter)
    if formatter == 'table' and isinstance(path, str):
        # Once is wide enough.
        shown = 'path', 'path_hex'
        details = {key: details[key] for key in details if key not in shown}
    if path is None and formatter == 'table':
        path = ''
    return event | {'path': path, 'details': details}
