"""What the commands share."""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
import contextlib
import functools
import io
import re
import textwrap
from typing import Any, Protocol, TypeVar

from keystoneauth1 import exceptions as keystone_errors
from osc_lib import exceptions
from osc_lib.command import command

from storm import client
from storm import model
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


class Misuse(Exception):
    """A command line is wrong in a way that its parser cannot tell."""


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
        except Misuse as error:
            self.tell(str(error))
            return 2
        except client.errors.ClientError as error:
            raise exceptions.CommandError(advice.explain(error)) from error

    def tell(self, text: str) -> None:
        """Say something to the user, apart from the command's output."""
        print(model.printable(text), file=self.app.stderr, flush=True)

    def tell_notes(self, notes: Iterable[str]) -> None:
        """Say how to read the output, after it."""
        self.app.stdout.flush()
        for note in map(model.printable, notes):
            for line in textwrap.wrap(
                note, 79, initial_indent='* ', subsequent_indent='  '
            ):
                self.tell(line)

    def confirm(self, args: Arguments, loss: str) -> None:
        """Say what is about to be lost, and at a terminal ask first."""
        self.tell(loss)
        if args.yes or not (self.app.stdin and self.app.stdin.isatty()):
            return
        print('Go on? [y/N] ', end='', file=self.app.stderr, flush=True)
        if self.app.stdin.readline().strip().lower() not in ('y', 'yes'):
            raise exceptions.CommandError('Nothing was changed.')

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
            name = repr(item['name']) if item.get('name') else item['id']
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
