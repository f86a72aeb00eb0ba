"""What the commands share."""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
import contextlib
import functools
import io
import re
from typing import Any, Protocol, TypeVar

from keystoneauth1 import exceptions as keystone_errors
from osc_lib import exceptions
from osc_lib.command import command

from storm import client
from storm import model
from storm.client import projects
from storm.client import waiting
from storm.osc import advice
from storm.osc import display
from storm.osc import lookup
from storm.osc import plugin

Parser = argparse.ArgumentParser
Arguments = argparse.Namespace

T = TypeVar('T', covariant=True)


class Waiter(Protocol[T]):
    def __call__(
        self, item_id: str, timeout: float, /, *, tell: waiting.Tell
    ) -> T: ...


class _Help(argparse.RawDescriptionHelpFormatter):
    """The examples are reStructuredText, because the manual has them too."""

    def format_help(self) -> str:
        return super().format_help().replace('::\n\n', ':\n')


class Command(command.Command):
    #: For the help: each is what follows "openstack storm".
    examples: Sequence[str] = ()
    #: Whether the output is for a program, so that nothing is abridged.
    exact = False

    @functools.cached_property
    def storm(self) -> client.Client:
        try:
            return plugin.make_client(self.app.client_manager)
        except keystone_errors.CatalogException as cause:
            error = client.errors.Unreachable(f'cannot find StorM: {cause}')
            error.add_note(advice.NO_ENDPOINT)
            raise error from cause

    @functools.cached_property
    def find(self) -> lookup.Lookup:
        return lookup.Lookup(self.storm, self.app.client_manager)

    def add_arguments(self, parser: Parser) -> None:
        """Declare the command's own arguments."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.formatter_class = _Help
        self.add_arguments(parser)
        return parser

    def get_epilog(self) -> str:
        return '\n'.join(['Examples::', '', *map(_example, self.examples)])

    def run(self, parsed_args: Arguments) -> int:
        formatter = getattr(parsed_args, 'formatter', None)
        self.exact = formatter in display.STRUCTURED
        if isinstance(self.app.stdout, io.TextIOWrapper):
            # A name may have letters that the locale lacks.
            self.app.stdout.reconfigure(errors='backslashreplace')
        try:
            return super().run(parsed_args)
        except client.errors.ClientError as error:
            raise exceptions.CommandError(advice.explain(error)) from error

    def tell(self, text: str) -> None:
        """Say something to the user, apart from the command's output."""
        print(display.printable(text), file=self.app.stderr, flush=True)

    def wait(
        self, args: Arguments, waiter: Waiter[T], item_id: str, subject: str
    ) -> T:
        """Wait, and tell of each state through which ``subject`` goes."""

        def tell(state: str) -> None:
            if self.app.options.verbose_level:
                self.tell(f'Waiting: {subject} is {state}')

        try:
            return waiter(item_id, args.wait_timeout, tell=tell)
        except KeyboardInterrupt:
            self.tell('Only the wait has ended, and the work goes on.')
            raise

    def change_each(
        self,
        args: Arguments,
        names: Iterable[str],
        change: Callable[[str], client.Document],
        waiter: Waiter[object],
        noun: str,
    ) -> None:
        """Start every change, and with --wait then see each to its end."""

        def wait(item: client.Document) -> None:
            name = repr(item['name']) if 'name' in item else item['id']
            if args.wait:
                self.wait(args, waiter, item['id'], f'{noun} {name}')

        for_each(names, change, wait)

    def present(self, item: client.Document) -> client.Document:
        """Reshape an item from the API for showing."""
        return item


class Show(Command, command.ShowOne):
    def fetch(self, args: Arguments) -> client.Document:
        raise NotImplementedError

    def take_action(
        self, parsed_args: Arguments
    ) -> tuple[Sequence[str], Iterable[Any]]:
        item = self.present(self.fetch(parsed_args))
        fields = sorted(item)
        return fields, _row(item, fields, parsed_args)

    def produce_output(
        self,
        parsed_args: Arguments,
        column_names: Sequence[str],
        data: Sequence[Any],
    ) -> int:
        if not column_names:  # A dry run has nothing to show.
            return 0
        return super().produce_output(parsed_args, column_names, data)


class List(Command, command.Lister):
    fields: Sequence[str]
    #: Shown as well with --long, or when -c names them.
    long_fields: Sequence[str] = ()

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        if self.long_fields:
            parser.add_argument(
                '--long', action='store_true', help='List more columns'
            )
        return parser

    def fetch(self, args: Arguments) -> Iterable[client.Document]:
        raise NotImplementedError

    def columns(self, args: Arguments) -> list[str]:
        """Give the fields to show."""
        more = [f for f in self.long_fields if args.long or asks_for(args, f)]
        return [*self.fields, *more]

    def take_action(
        self, parsed_args: Arguments
    ) -> tuple[Sequence[str], Iterable[Any]]:
        fields = self.columns(parsed_args)
        items = map(self.present, self.fetch(parsed_args))
        rows = (_row(item, fields, parsed_args) for item in items)
        return [display.heading(field) for field in fields], rows


class ProjectList(List):
    """A list of what a project owns."""

    def add_arguments(self, parser: Parser) -> None:
        whose = parser.add_mutually_exclusive_group()
        whose.add_argument(
            '--all-projects',
            action='store_true',
            help='List those of every project (admin only)',
        )
        whose.add_argument(
            '--project',
            metavar='<project>',
            help='List those of this project (name or ID; admin only)',
        )
        add_project_domain(parser)

    def columns(self, args: Arguments) -> list[str]:
        fields = super().columns(args)
        if args.all_projects or args.long or asks_for(args, 'project_id'):
            fields.append('project_id')
        return fields

    def filters(self, args: Arguments) -> dict[str, Any]:
        owner = self.find.project_id(args.project, args.project_domain)
        if owner == projects.CURRENT:
            return {'all_projects': args.all_projects}
        return {'all_projects': True, 'project_id': owner}


class ChainList(ProjectList):
    """A list of what belongs to chains."""

    def add_arguments(self, parser: Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--chain',
            metavar='<chain>',
            help='List only those of this chain (name or ID)',
        )

    def filters(self, args: Arguments) -> dict[str, Any]:
        filters = super().filters(args)
        if args.chain is None:
            return filters
        chain = self.find.chain(args.chain, **filters)
        return filters | self.storm.chains.scope(chain)


class VolumeList(ChainList):
    """A list of what belongs to bound volumes."""

    def add_arguments(self, parser: Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--volume',
            metavar='<volume>',
            help='List only those of this volume (name or ID)',
        )

    def filters(self, args: Arguments) -> dict[str, Any]:
        filters = super().filters(args)
        if args.volume is not None:
            filters['volume_id'] = self.find.volume_id(args.volume, **filters)
        return filters


class BindingList(VolumeList):
    """A list of what belongs to bindings."""

    def add_arguments(self, parser: Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--binding',
            metavar='<binding>',
            help="List only those of this binding (ID, or its volume's name)",
        )

    def filters(self, args: Arguments) -> dict[str, Any]:
        filters = super().filters(args)
        if args.binding is not None:
            filters['binding_id'] = self.find.binding_id(args.binding)
        return filters


def for_each(
    names: Iterable[str],
    act: Callable[[str], Any],
    then: Callable[[Any], None] = lambda result: None,
) -> None:
    """Act on every name, and only then fail for those that were refused.

    :param then: is given what each act returned, once all have been made, so
        that their work goes on side by side while it waits.
    """
    names = list(dict.fromkeys(names))
    results, failures = [], []

    @contextlib.contextmanager
    def noting_failure() -> Iterator[None]:
        try:
            yield
        except client.errors.ClientError as error:
            failures.append(advice.explain(error))

    for name in names:
        with noting_failure():
            results.append(act(name))
    for result in results:
        with noting_failure():
            then(result)
    if failures:
        lines = dict.fromkeys('\n'.join(failures).split('\n'))
        if len(names) > 1:
            lines[f'{len(failures)} of {len(names)} failed.'] = None
        raise exceptions.CommandError('\n'.join(lines))


def asks_for(args: Arguments, field: str) -> bool:
    """Tell whether -c or --sort-column names a field."""
    named = *args.columns, *args.sort_columns
    return field in (name.strip().lower().replace(' ', '_') for name in named)


def add_volume(parser: Parser) -> None:
    parser.add_argument(
        'volume', metavar='<volume>', help='The volume (name or ID)'
    )


def add_project_domain(parser: Parser) -> None:
    parser.add_argument(
        '--project-domain',
        metavar='<domain>',
        help="The project's domain, if others have that name (name or ID)",
    )


def add_status(parser: Parser) -> None:
    parser.add_argument(
        '--status',
        type=str.upper,
        choices=[status.value for status in model.ProvisioningStatus],
        help='List only those with this provisioning status',
    )


def add_limit(parser: Parser) -> None:
    parser.add_argument(
        '--limit',
        metavar='<count>',
        type=positive,
        help='List only the first so many',
    )


def add_wait(parser: Parser, overdue: str = 'takes longer') -> None:
    parser.add_argument(
        '--wait',
        action='store_true',
        help='Wait until it is done; on ERROR, print the reason and fail',
    )
    add_wait_timeout(parser, f'--wait {overdue}')


def add_wait_timeout(parser: Parser, condition: str) -> None:
    parser.add_argument(
        '--wait-timeout',
        metavar='<seconds>',
        type=positive,
        default=waiting.WAIT,
        help=f'Fail if {condition} (default: %(default)d)',
    )


def positive(text: str) -> int:
    if not text.isdecimal() or len(text) > 18 or not int(text):
        raise argparse.ArgumentTypeError(
            f'{text!r} is not a whole number above 0, of at most 18 digits'
        )
    return int(text)


def _example(words: str) -> str:
    """Fold a long example, between options, as a shell allows."""
    first, *options = re.split(r' (?=--)', words)
    lines = [f'  $ openstack storm {first}']
    for option in options:
        if len(f'{lines[-1]} {option} \\') < 80:
            lines[-1] += f' {option}'
        else:
            lines.append(f'      {option}')
    return ' \\\n'.join(lines)


def _row(
    item: client.Document, fields: Sequence[str], args: Arguments
) -> list[object]:
    # An older server lacks the newer fields.
    return [display.cell(item.get(field), args.formatter) for field in fields]
