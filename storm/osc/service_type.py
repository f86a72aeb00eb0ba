"""openstack storm service type ..."""

import os

from osc_lib import exceptions

from storm import client
from storm.osc import base
from storm.osc import display


class _Show(base.Show):
    def present(self, item: client.Document) -> client.Document:
        return {**item, 'options': [_option(each) for each in item['options']]}


class CreateServiceType(_Show):
    """Register a plugin as a kind of service

    StorM boots a middle-box to ask the plugin for its options and traits.
    The command always waits for that. If it fails, no type is left.
    """

    def add_arguments(self, parser: base.Parser) -> None:
        _add_name(parser)
        parser.add_argument(
            '--plugin',
            metavar='<path>',
            required=True,
            help='The path of its shared object in the image. For standalone '
            'StorM, a file of this host',
        )
        parser.add_argument(
            '--image',
            metavar='<image>',
            help='The middle-box image that has it (name or ID; default: '
            "StorM's own)",
        )
        parser.add_argument(
            '--description',
            metavar='<description>',
            default='',
            help='What it does (default: what the plugin says)',
        )
        base.add_wait(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        path = args.plugin
        # Standalone has no Keystone, and its boxes see this host's files.
        if path and self.app.client_manager.auth_ref is None:
            path = os.path.abspath(os.path.expanduser(path))
        types = self.storm.service_types
        types.create(
            args.name, path, image=args.image, description=args.description
        )
        try:
            return types.wait(args.name, args.wait_timeout)
        except client.errors.Failed:
            reason = types.get(args.name)['status_reason']
            # So that the same command works once the plugin is mended.
            types.delete(args.name)
            raise exceptions.CommandError(
                display.printable(f'{args.name} was not registered: {reason}')
            ) from None


class ListServiceType(base.ProjectList):
    """List the kinds of service, and which of them can run"""

    fields = ('name', 'available', 'description', 'plugin')

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        return self.storm.service_types.list(
            all_projects=args.all_projects or None
        )


class ShowServiceType(_Show):
    """Show a kind of service and its options"""

    def add_arguments(self, parser: base.Parser) -> None:
        _add_name(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        return self.storm.service_types.get(args.name)


class DeleteServiceType(base.Command):
    """Delete kinds of service that the project registered and no chain has"""

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'names', metavar='<name>', nargs='+', help="The types' names"
        )

    def take_action(self, parsed_args: base.Arguments) -> None:
        base.for_each(parsed_args.names, self.storm.service_types.delete)


def _add_name(parser: base.Parser) -> None:
    parser.add_argument('name', metavar='<name>', help="The type's name")


def _option(option: client.Document) -> str:
    notes = []
    if option.get('required'):
        notes.append('[required]')
    if option['repeatable']:
        notes.append('[repeatable]')
    if option.get('default') and 'default' not in option['description']:
        notes.append(f'[default {option["default"]}]')
    head = '{name} ({expected}):'.format(**option)
    return ' '.join(filter(None, (head, option['description'], *notes)))
