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
from storm.osc import base
from storm.osc import display
from storm.osc import moments

_SEVERITIES = [severity.value for severity in model.Severity]


def add_filters(parser: base.Parser) -> None:
    """Declare the filters that lists of events share with webhooks."""
    parser.add_argument(
        '--binding',
        metavar='<binding>',
        help='Only those of this binding (ID)',
    )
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
        'binding_id': args.binding,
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


class ListEvent(base.VolumeList):
    """List what services have reported, oldest first"""

    fields: Sequence[str] = (
        'id',
        'time',
        'volume_id',
        'service',
        'type',
        'severity',
        'path',
        'details',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        add_filters(parser)
        moments.add_range(parser)
        parser.add_argument(
            '--limit',
            metavar='<count>',
            type=base.positive,
            help='List only the newest <count> events',
        )
        parser.add_argument(
            '--follow',
            action='store_true',
            help='Then list each new event, one on a line, until interrupted',
        )

    def take_action(
        self, parsed_args: base.Arguments
    ) -> tuple[Sequence[str], Iterable[Any]]:
        # Scripts count these columns, and older ones expect no path.
        named = [*parsed_args.columns, *parsed_args.sort_columns]
        has_path = 'path' in map(str.lower, named)
        if parsed_args.formatter in ('csv', 'value') and not has_path:
            self.fields = [name for name in self.fields if name != 'path']
        return super().take_action(parsed_args)

    def fetch(self, args: base.Arguments) -> Iterable[client.Document]:
        filters = self.filters(args) | chosen_filters(args)
        filters |= {'since': args.since, 'until': args.until}
        if not args.follow:
            events: Iterable[client.Document] = reversed(
                self.storm.events.list(
                    limit=args.limit, sort_dir='desc', **filters
                )
            )
        elif filters.pop('all_projects') or args.until or args.sort_columns:
            raise exceptions.CommandError(
                '--follow cannot be used with --all-projects, --until or '
                '--sort-column'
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
