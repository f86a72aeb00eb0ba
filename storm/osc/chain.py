"""openstack storm chain ..."""

import argparse
from collections.abc import Iterator, Sequence
import contextlib
import os
import shutil
from typing import Any, TextIO

from storm import client
from storm import model
from storm.client import losses
from storm.client import path
from storm.model import errors
from storm.osc import arguments
from storm.osc import base
from storm.osc import chain_files
from storm.osc import display
from storm.osc import drawing
from storm.osc import lists
from storm.osc import rule_files

_SETTINGS = ('name', 'description', 'mode', 'services')
_LOSSES = {
    losses.Loss.ALL_COPIES: 'Without replicate, the copies of every volume '
    'are deleted, leaving the original.',
    losses.Loss.A_COPY: 'One copy of every volume is deleted.',
    losses.Loss.COPIED_FILES: 'The copies no longer keep the files that '
    '"only" leaves out.',
    losses.Loss.SNAPSHOTS: 'With a lower snapshot-keep, the older snapshots '
    'are deleted.',
}
_FEWER_MEMBERS = (
    'With fewer members, every volume has less room. Those that are too many '
    'are deleted, once the others hold their data.'
)


class _ChainCommand(base.Command):
    def present(self, item: client.Document) -> client.Document:
        return display.with_services(item, self.exact)


class _Change(base.Command):
    """What create and set share."""

    def add_settings(
        self, parser: base.Parser
    ) -> argparse._MutuallyExclusiveGroup:
        """Give the group of --service."""
        parser.add_argument(
            '--description', metavar='<description>', help='What it is for'
        )
        parser.add_argument(
            '--mode',
            choices=[mode.value for mode in model.Mode],
            help='How the middle-boxes handle iSCSI (a new chain is active). '
            'It can change only while the chain carries no volume',
        )
        parser.add_argument(
            '--dry-run',
            action='store_true',
            help='Only ask the server whether it would refuse (API 1.5)',
        )
        arguments.add_wait(parser)
        services = parser.add_mutually_exclusive_group()
        services.add_argument(
            '--file',
            metavar='<file>',
            help='A chain file in YAML, such as "chain export" writes ("-" is '
            'standard input). Other options outrank it',
        )
        services.add_argument(
            '--service',
            dest='services',
            metavar='<name[,key=value...]>',
            action='append',
            type=_service,
            help='A service and its options, where ",," is a literal comma. '
            'Repeat it for each service, from the VM towards the storage. '
            'With box=own, the service has a middle-box to itself. The '
            f'rules=<file> of monitor is uploaded: {rule_files.HELP}',
        )
        return services

    @contextlib.contextmanager
    def settings(
        self, args: base.Arguments
    ) -> Iterator[tuple[client.Document, client.Document]]:
        """Give what the file says, and what the options say.

        A refusal of the former is given its line.
        """
        given = {name: getattr(args, name) for name in _SETTINGS}
        given = {k: value for k, value in given.items() if value is not None}
        if args.services:
            given['services'] = [
                rule_files.uploaded(each, self.tell) for each in args.services
            ]
        if args.file is None:
            yield {}, given
        else:
            file = chain_files.load(args.file, self.tell)
            with file.blamed(but=list(given)):
                yield dict(file.settings), given


class CreateChain(_Change, _ChainCommand, base.Show):
    """Create a chain of services"""

    examples = (
        'chain create vault --service monitor,watch=/etc --service encrypt '
        '--wait',
        'chain create --file vault.yaml --wait',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'name',
            metavar='<name>',
            nargs='?',
            help="The chain's name, unless --file has it",
        )
        self.add_settings(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        chains = self.storm.chains
        with self.settings(args) as (filed, typed):
            settings = filed | typed
            if 'name' not in settings:
                raise base.Misuse(
                    "give the chain's name, or a --file that has one"
                )
            if args.dry_run:
                chains.check(**settings)
                self.tell('The chain could be created. Nothing was changed.')
                return {}
            chain = chains.create(**settings)
        if args.wait:
            return self.wait(
                args, chains.wait, chain['id'], display.chain(chain)
            )
        return chain


class ListChain(_ChainCommand, lists.ProjectList):
    """List chains"""

    examples = (
        'chain list --long',
        'chain list --all-projects --status ERROR',
    )
    fields = (
        'id',
        'name',
        'services',
        'mode',
        'provisioning_status',
        'operating_status',
    )
    long_fields = (
        'status_reason',
        'description',
        'gateway_host',
        'created_at',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--name', metavar='<name>', help='List only those with this name'
        )
        arguments.add_status(parser)
        arguments.add_limit(parser)

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        return self.storm.chains.list(
            name=args.name,
            provisioning_status=args.status,
            limit=args.limit,
            **self.filters(args),
        )


class ShowChain(_ChainCommand, base.Show):
    """Show a chain, and draw its path with the health of each part

    On a terminal the drawing follows the table, unless -f or -c is given. A
    pipe or a file gets the table, or with --path the drawing.
    """

    examples = (
        'chain show vault',
        'chain show vault --path',
        'chain show vault --wait -f json',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_chain(parser)
        parser.add_argument(
            '--path',
            action='store_true',
            help='Print only the drawing',
        )
        arguments.add_wait(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        if args.path and (args.formatter != 'table' or args.columns):
            raise base.Misuse('--path prints a drawing; leave out -f and -c')
        chain = self.find.chain(args.chain)
        if args.wait:
            wait = self.storm.chains.wait
            chain = self.wait(args, wait, chain['id'], display.chain(chain))
        self.chain = chain
        return chain

    def produce_output(
        self,
        parsed_args: base.Arguments,
        column_names: Sequence[str],
        data: Sequence[Any],
    ) -> int:
        args, stdout = parsed_args, self.app.stdout
        if args.path:
            self._draw(args, stdout)
            return 0
        status = super().produce_output(args, column_names, data)
        plain = args.formatter == 'table' and not args.columns
        # A script that reads the table must find nothing else.
        if plain and stdout.isatty():
            print(file=stdout)
            try:
                self._draw(args, stdout)
            except client.errors.ClientError as error:
                self.tell(f'Its path cannot be drawn: {error}')
        return status

    def _draw(self, args: base.Arguments, stream: TextIO) -> None:
        room = shutil.get_terminal_size().columns - 1
        plain = os.environ.get('NO_COLOR') or os.environ.get('TERM') == 'dumb'
        pen = drawing.Pen(
            width=args.max_width if args.max_width > 0 else room,
            encoding=display.encoding_of(stream),
            colour=stream.isatty() and not plain,
        )
        stream.write(pen.draw(path.read(self.storm, self.chain)))


class ExportChain(base.Command):
    """Print a chain as the YAML that --file takes

    It has the name, the description, the mode and the services, with the
    text of any rules. It has no volumes and no keys.
    """

    examples = ('chain export vault > vault.yaml',)

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_chain(parser)

    def take_action(self, parsed_args: base.Arguments) -> None:
        chain = self.find.chain(parsed_args.chain)
        unicode = display.encoding_of(self.app.stdout) == 'utf-8'
        self.app.stdout.write(chain_files.dump(chain, unicode=unicode))


class SetChain(_Change):
    """Change a chain

    The services given replace all that it has, also on attached volumes,
    unless their data would become unreadable. With --service, a monitor that
    is given no rules= keeps its rule file. With --file, the chain becomes
    just what the file says, but keeps its name.
    """

    examples = (
        'chain set vault --service encrypt --service replicate --wait',
        'chain set vault --file vault.yaml --dry-run',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'chain',
            metavar='<chain>',
            nargs='?',
            help='The chain (name or ID), unless --file names it',
        )
        parser.add_argument('--name', metavar='<name>', help='A new name')
        self.add_settings(parser).add_argument(
            '--no-service',
            dest='services',
            action='store_const',
            const=[],
            help='Remove every service',
        )

    def take_action(self, parsed_args: base.Arguments) -> None:
        args, chains = parsed_args, self.storm.chains
        with self.settings(args) as (filed, typed):
            # A name in the file says which chain, and renames none.
            chain = self._chain(args, filed.pop('name', None))
            changes = filed | typed
            self._mind_rules(args, chain, changes.get('services', []))
            lost = losses.of_update(self.storm, chain, changes)
            if args.dry_run:
                chains.check(chain['id'], **changes)
            elif changes:
                chains.update(chain['id'], **changes)
        for loss in lost:
            self.tell(_LOSSES[loss])
        if losses.fewer_members(
            chain['services'], changes.get('services', [])
        ):
            self.tell(_FEWER_MEMBERS)
        if args.dry_run:
            self.tell('The change could be made. Nothing was changed.')
        elif args.wait:
            self.wait(args, chains.wait, chain['id'], display.chain(chain))

    def _chain(
        self, args: base.Arguments, filed: str | None
    ) -> client.Document:
        name = filed if args.chain is None else args.chain
        if name is None:
            raise base.Misuse(
                "give the chain's name or ID, or a --file that has its name"
            )
        chain = self.find.chain(name)
        if filed not in (None, chain['name'], args.name):
            self.tell(
                f'The file says {filed!r}, but only --name renames a chain.'
            )
        return chain

    def _mind_rules(
        self,
        args: base.Arguments,
        chain: client.Document,
        services: list[client.Document],
    ) -> None:
        """A change of another option must not silence the rules unnoticed."""
        before = _monitor_options(chain['services'])
        after = _monitor_options(services)
        if before and after is not None and 'rules' in before.keys() - after:
            if args.file is None:
                after['rules'] = before['rules']
                self.tell('The monitor keeps its rule file; see "rule unset".')
            else:
                self.tell(
                    'The file has no rules, so the monitor loses its own.'
                )


class DeleteChain(base.Command):
    """Delete chains that carry no volume"""

    examples = ('chain delete vault mirror --wait',)

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'chains',
            metavar='<chain>',
            nargs='+',
            help='The chains (name or ID)',
        )
        arguments.add_wait(parser)

    def take_action(self, parsed_args: base.Arguments) -> None:
        chains = self.storm.chains
        self.change_each(
            parsed_args,
            parsed_args.chains,
            lambda name: chains.delete(self.find.chain(name)['id']),
            chains.wait_deleted,
            'chain',
        )


def _service(text: str) -> client.Document:
    try:
        return model.Service.parse(text).to_dict()
    except errors.InvalidService as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _monitor_options(
    services: list[client.Document],
) -> client.Document | None:
    monitors = (each for each in services if each['name'] == 'monitor')
    return next((each['options'] for each in monitors), None)
