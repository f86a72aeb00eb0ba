"""openstack storm service type ..."""

import os

from osc_lib import exceptions

from storm import client
from storm import model
from storm.osc import arguments
from storm.osc import base
from storm.osc import lists


class _Show(base.Show):
    def present(self, item: client.Document) -> client.Document:
        return {**item, 'options': [_option(each) for each in item['options']]}


class CreateServiceType(_Show):
    """Register a plugin as a kind of service

    StorM boots a middle-box to ask the plugin for its options and traits.
    The command always waits for that. If it fails, no type is left.
    """

    examples = (
        'service type create meter --image my-box --plugin /opt/meter.so',
    )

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
        arguments.add_wait(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        path = args.plugin
        # Standalone has no Keystone, and its boxes see this host's files.
        if path and self.find.standalone:
            path = os.path.abspath(os.path.expanduser(path))
        types = self.storm.service_types
        types.create(
            args.name, path, image=args.image, description=args.description
        )
        try:
            return self.wait(
                args, types.wait, args.name, f'service type {args.name}'
            )
        except client.errors.Failed:
            reason = types.get(args.name)['status_reason']
            # So that the same command works once the plugin is mended.
            types.delete(args.name)
            raise exceptions.CommandError(
                model.printable(f'{args.name} was not registered: {reason}')
            ) from None


class ListServiceType(lists.ProjectList):
    """List the kinds of service, and which of them can run"""

    examples = ('service type list --long',)

    fields = ('name', 'available', 'description', 'plugin')
    long_fields = (
        'formats',
        'transforms',
        'passive',
        'needs_key',
        'image',
        'provisioning_status',
    )

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        filters = self.filters(args)
        kinds = self.storm.service_types.list(
            all_projects=filters['all_projects'] or None
        )
        if owner := filters.get('project_id'):
            return [k for k in kinds if k['project_id'] in (None, owner)]
        return kinds


class ShowServiceType(_Show):
    """Show a kind of service and its options"""

    examples = ('service type show encrypt',)

    def add_arguments(self, parser: base.Parser) -> None:
        _add_name(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        return self.storm.service_types.get(args.name)


class ListOption(base.List):
    """List the options of a kind of service"""

    examples = ('service type option list monitor',)

    fields = (
        'name',
        'expected',
        'default',
        'required',
        'repeatable',
        'description',
    )
    long_fields = ('choices', 'pattern', 'adjustable')

    def add_arguments(self, parser: base.Parser) -> None:
        _add_name(parser)

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        return list(self.storm.service_types.get(args.name)['options'])


class DeleteServiceType(base.Command):
    """Delete kinds of service that the project registered and no chain has"""

    examples = ('service type delete meter',)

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
