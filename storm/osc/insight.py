"""openstack storm binding insight"""

from collections.abc import Iterator, Sequence
import textwrap
from typing import Any

from cliff.formatters import table
from osc_lib import exceptions

from storm import client
from storm import model
from storm.client import insight
from storm.osc import arguments
from storm.osc import base
from storm.osc import display
from storm.osc import plotting

#: Its rows, each by its headings.
_Table = list[dict[str, object]]


class ShowInsight(base.Show):
    """Show a volume's I/O by class, its cache, and how long its data lives

    The chain needs cache, dedup or insight. All is counted from the start of
    the volume's relay. With -f json or -f yaml, every figure is there, and is
    exact.
    """

    examples = (
        'binding insight data',
        'binding insight data -f json',
        'binding insight data --plot insight.png',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_volume(parser)
        plotting.add_argument(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        self.plot = args.plot and plotting.Plot(args.plot)
        self.binding = self.find.binding(args.volume)
        self.report = self.storm.bindings.insight(self.binding['id'])
        if reason := insight.why_empty(self.report):
            raise exceptions.CommandError(
                model.printable(
                    f'{display.bound(self.binding)} has no insights: {reason}'
                )
            )
        return self.report

    def produce_output(
        self,
        parsed_args: base.Arguments,
        column_names: Sequence[str],
        data: Sequence[Any],
    ) -> int:
        if parsed_args.formatter != 'table' or parsed_args.columns:
            return super().produce_output(parsed_args, column_names, data)
        for part in self._parts():
            if isinstance(part, str):
                lines = textwrap.fill(model.printable(part), 79)
                print(lines, file=self.app.stdout)
            elif part:
                rows = [list(row.values()) for row in part]
                table.TableFormatter().emit_list(
                    list(part[0]), rows, self.app.stdout, parsed_args
                )
        return 0

    def run(self, parsed_args: base.Arguments) -> int:
        status = super().run(parsed_args)
        report = self.report
        notes = insight.troubles(report)
        details = insight.notes(report, display.size)
        self.tell_notes(notes if self.exact else notes + details)
        if self.plot:
            page = self.plot.kinds.insight.draw(
                report,
                subject=self._subject(),
                notes=[*notes, *self._summaries(), *details],
            )
            self.plot.save(page, self.tell)
        return status

    def _subject(self) -> str:
        since = insight.since(self.report)[:19].replace('T', ' ')
        return f'{display.bound(self.binding)} since {since} UTC'

    def _summaries(self) -> tuple[str, str]:
        return (
            insight.of_cache(self.report, display.size),
            insight.of_lifetimes(self.report, display.size),
        )

    def _parts(self) -> Iterator[str | _Table]:
        report = self.report
        of_cache, of_lifetimes = self._summaries()
        if rows := insight.classes(report):
            yield f'The I/O of {self._subject()}:'
            yield [_class(row, report) for row in rows]
        else:
            yield f'There has been no I/O on {self._subject()}.'
        yield from ('', of_cache)
        yield [_share(row) for row in insight.shares(report)]
        yield from ('', of_lifetimes)
        yield [_lifetime(span) for span in insight.lifetimes(report)]


def _class(row: insight.Class, report: client.Document) -> dict[str, object]:
    cells: dict[str, object] = {'Class': row.number, 'Meaning': row.meaning}
    if report['io']:
        cells['Read'] = _cell(row.read_bytes)
        cells['Written'] = _cell(row.written_bytes)
    return cells | (_use(vars(row)) if report['cache'] else {})


def _share(row: client.Document) -> dict[str, object]:
    name = insight.SHARES[row['share']]
    return {'Share': name, 'Due': f'{row["percent"]}%', **_use(row)}


def _use(row: client.Document) -> dict[str, object]:
    rate = row['hit_rate']
    return {
        'Hit Rate': '' if rate is None else insight.percent(rate),
        'In Cache': _cell(row['held_bytes']),
    }


def _lifetime(span: client.Document) -> dict[str, object]:
    return {'Lifetime': insight.ages(span)} | {
        cause.title(): _cell(span[cause]) for cause in insight.CAUSES
    }


def _cell(length: int | None) -> str:
    return display.size(length) if length else ''
