"""What the commands share."""

import argparse
from collections.abc import Callable, Iterable, Sequence
import functools
from typing import Any

from osc_lib import exceptions
from osc_lib.command import command
from oslo_utils import uuidutils

from storm import client
from storm.client import waiting
from storm.osc import display
from storm.osc import plugin

Parser = argparse.ArgumentParser
Arguments = argparse.Namespace


class Command(command.Command):
    #: Whether the output is for a program, so that nothing is abridged.
    exact = False

    @functools.cached_property
    def storm(self) -> client.Client:
        return plugin.make_client(self.app.client_manager)

    def add_arguments(self, parser: Parser) -> None:
        """Declare the command's own arguments."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        self.add_arguments(parser)
        return parser

    def run(self, parsed_args: Arguments) -> int:
        formatter = getattr(parsed_args, 'formatter', None)
        self.exact = formatter in display.STRUCTURED
        try:
            return super().run(parsed_args)
        except client.errors.ClientError as error:
            message = display.printable(str(error))
            raise exceptions.CommandError(message) from error

    def tell(self, text: str) -> None:
        """Say something to the user, apart from the command's output."""
        print(display.printable(text), file=self.app.stderr, flush=True)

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


class List(Command, command.Lister):
    fields: Sequence[str]

    def fetch(self, args: Arguments) -> Iterable[client.Document]:
        raise NotImplementedError

    def take_action(
        self, parsed_args: Arguments
    ) -> tuple[Sequence[str], Iterable[Any]]:
        fields = list(self.fields)
        if getattr(parsed_args, 'all_projects', False):
            fields.append('project_id')
        items = map(self.present, self.fetch(parsed_args))
        rows = (_row(item, fields, parsed_args) for item in items)
        return [display.heading(field) for field in fields], rows


class ProjectList(List):
    """A list of what a project owns."""

    def add_arguments(self, parser: Parser) -> None:
        parser.add_argument(
            '--all-projects',
            action='store_true',
            help='List those of every project (admin only)',
        )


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
        filters = {'all_projects': args.all_projects}
        if args.chain is not None:
            filters['chain_id'] = self.storm.chains.find(args.chain)['id']
        return filters


class VolumeList(ChainList):
    """A list of what belongs to bound volumes."""

    def add_arguments(self, parser: Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--volume',
            metavar='<volume>',
            help='List only those of this volume (ID, or name if it is bound)',
        )

    def filters(self, args: Arguments) -> dict[str, Any]:
        filters = super().filters(args)
        if args.volume is None:
            return filters
        try:
            found = self.storm.bindings.find_by_volume(args.volume, **filters)
        except client.errors.NotFound:
            # Events outlive their binding, and are then found by id.
            if not uuidutils.is_uuid_like(args.volume):
                raise
            found = {'volume_id': args.volume}
        return {**filters, 'volume_id': found['volume_id']}


def for_each(names: Iterable[str], act: Callable[[str], None]) -> None:
    """Act on every name, and only then fail for those that were refused."""
    failures = []
    for name in names:
        try:
            act(name)
        except client.errors.ClientError as error:
            failures.append(display.printable(str(error)))
    if failures:
        raise exceptions.CommandError('\n'.join(dict.fromkeys(failures)))


def add_volume(parser: Parser) -> None:
    parser.add_argument(
        'volume', metavar='<volume>', help='The volume (name or ID)'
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


def _row(
    item: client.Document, fields: Sequence[str], args: Arguments
) -> list[object]:
    # An older server lacks the newer fields.
    return [display.cell(item.get(field), args.formatter) for field in fields]
