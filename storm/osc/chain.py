"""openstack storm chain ..."""

import argparse

from storm import client
from storm import model
from storm.model import errors
from storm.osc import base
from storm.osc import display
from storm.osc import rule_files

_SETTINGS = ('name', 'description', 'mode', 'services')


class _ChainCommand(base.Command):
    def present(self, item: client.Document) -> client.Document:
        return display.with_services(item, self.exact)


class CreateChain(_ChainCommand, base.Show):
    """Create a chain of services"""

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument('name', metavar='<name>', help="The chain's name")
        _add_settings(parser)
        base.add_wait(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        chain = self.storm.chains.create(**_settings(args, self.tell))
        if args.wait:
            return self.storm.chains.wait(chain['id'], args.wait_timeout)
        return chain


class ListChain(_ChainCommand, base.ProjectList):
    """List chains"""

    fields = (
        'id',
        'name',
        'services',
        'mode',
        'provisioning_status',
        'operating_status',
    )

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        return self.storm.chains.list(all_projects=args.all_projects)


class ShowChain(_ChainCommand, base.Show):
    """Show a chain"""

    def add_arguments(self, parser: base.Parser) -> None:
        add_chain(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        return self.storm.chains.find(args.chain)


class SetChain(base.Command):
    """Change a chain

    The services given replace all that it has, also on attached volumes,
    unless their data would become unreadable. A monitor that is given no
    rules= keeps its rule file.
    """

    def add_arguments(self, parser: base.Parser) -> None:
        add_chain(parser)
        parser.add_argument('--name', metavar='<name>', help='A new name')
        _add_settings(parser).add_argument(
            '--no-service',
            dest='services',
            action='store_const',
            const=[],
            help='Remove every service',
        )
        base.add_wait(parser)

    def take_action(self, parsed_args: base.Arguments) -> None:
        chain = self.storm.chains.find(parsed_args.chain)
        if changes := _settings(parsed_args, self.tell):
            self._keep_rules(chain['services'], changes.get('services', []))
            self.storm.chains.update(chain['id'], **changes)
        if parsed_args.wait:
            self.storm.chains.wait(chain['id'], parsed_args.wait_timeout)

    def _keep_rules(
        self, old: list[client.Document], new: list[client.Document]
    ) -> None:
        """A change of another option must not silence the rules."""
        before, after = _monitor_options(old), _monitor_options(new)
        if before and after is not None and 'rules' in before.keys() - after:
            after['rules'] = before['rules']
            self.tell('The monitor keeps its rule file; see "rule unset".')


class DeleteChain(base.Command):
    """Delete chains that carry no volume"""

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'chains',
            metavar='<chain>',
            nargs='+',
            help='The chains (name or ID)',
        )
        base.add_wait(parser)

    def take_action(self, parsed_args: base.Arguments) -> None:
        chains = self.storm.chains

        def delete(name: str) -> None:
            chain_id = chains.delete(chains.find(name)['id'])['id']
            if parsed_args.wait:
                chains.wait_deleted(chain_id, parsed_args.wait_timeout)

        base.for_each(parsed_args.chains, delete)


def add_chain(parser: base.Parser) -> None:
    parser.add_argument(
        'chain', metavar='<chain>', help='The chain (name or ID)'
    )


def _add_settings(parser: base.Parser) -> argparse._MutuallyExclusiveGroup:
    """Declare what create and set share; give the group of --service."""
    parser.add_argument(
        '--description', metavar='<description>', help='What it is for'
    )
    parser.add_argument(
        '--mode',
        choices=[mode.value for mode in model.Mode],
        help='How the middle-boxes handle iSCSI (a new chain is active). It '
        'can change only while the chain carries no volume',
    )
    services = parser.add_mutually_exclusive_group()
    services.add_argument(
        '--service',
        dest='services',
        metavar='<name[,key=value...]>',
        action='append',
        type=_service,
        help='A service and its options, where ",," is a literal comma. '
        'Repeat it for each service, from the VM towards the storage. With '
        'box=own, the service has a middle-box to itself. The rules=<file> of '
        f'monitor is uploaded: {rule_files.HELP}',
    )
    return services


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


def _settings(args: base.Arguments, warn: rule_files.Warn) -> client.Document:
    given = {name: getattr(args, name) for name in _SETTINGS}
    if args.services:
        given['services'] = [
            rule_files.uploaded(each, warn) for each in args.services
        ]
    return {name: value for name, value in given.items() if value is not None}
