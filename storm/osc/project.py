"""openstack storm project ..., and openstack storm quota ..."""

import argparse

from osc_lib import exceptions

from storm import client
from storm.client import projects
from storm.osc import arguments
from storm.osc import base

_LIMITED = {
    'chains': 'chains',
    'bindings': 'bindings',
    'extra_boxes': 'middle-boxes, beyond the first of each chain,',
    'service_types': 'service types of its own',
    'snapshots': 'snapshots of monitored volumes',
    'webhooks': 'webhooks',
}


class _ProjectCommand(base.Command):
    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'project',
            metavar='<project>',
            nargs='?',
            help='The project (name or ID; default: the current one)',
        )
        arguments.add_project_domain(parser)

    def project_id(self, args: base.Arguments) -> str:
        return self.find.project_id(args.project, args.project_domain)


class ShowProject(_ProjectCommand, base.Show):
    """Show what becomes of a project's volumes that are in no chain"""

    examples = ('project show',)

    def fetch(self, args: base.Arguments) -> client.Document:
        return self.storm.settings.get(self.project_id(args))


class SetProject(_ProjectCommand):
    """Say what becomes of a chainable volume that is attached unbound"""

    examples = ('project set --default-chain vault --require-binding',)

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        default = parser.add_mutually_exclusive_group()
        default.add_argument(
            '--default-chain',
            metavar='<chain>',
            help='Add it to this chain first (name or ID)',
        )
        default.add_argument(
            '--no-default-chain',
            action='store_true',
            help='Add it to no chain',
        )
        parser.add_argument(
            '--require-binding',
            action=argparse.BooleanOptionalAction,
            help='Whether to refuse to attach it outside a chain',
        )

    def take_action(self, parsed_args: base.Arguments) -> None:
        project_id = self.project_id(parsed_args)
        changes: client.Document = {}
        if parsed_args.default_chain is not None:
            owner = None if project_id == projects.CURRENT else project_id
            chain = self.find.chain(
                parsed_args.default_chain, project_id=owner
            )
            changes['default_chain_id'] = chain['id']
        elif parsed_args.no_default_chain:
            changes['default_chain_id'] = None
        if parsed_args.require_binding is not None:
            changes['require_binding'] = parsed_args.require_binding
        if not changes:
            raise exceptions.CommandError('give a setting to change')
        self.storm.settings.update(project_id, **changes)


class ShowQuota(_ProjectCommand, base.List):
    """Show a project's limits, and how much of each is used"""

    examples = ('quota show',)

    fields = ('resource', 'limit', 'used')

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        quotas = self.storm.quotas.get(self.project_id(args))
        return [{'resource': name, **usage} for name, usage in quotas.items()]


class SetQuota(_ProjectCommand):
    """Change a project's limits (admin only)"""

    examples = ('quota set demo --chains 20 --bindings -1',)

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        for name, noun in _LIMITED.items():
            parser.add_argument(
                f'--{name.replace("_", "-")}',
                metavar='<count>',
                type=int,
                help=f'The most {noun} that it may have; -1 is no limit',
            )

    def take_action(self, parsed_args: base.Arguments) -> None:
        given = {name: getattr(parsed_args, name) for name in _LIMITED}
        limits = {name: n for name, n in given.items() if n is not None}
        if not limits:
            raise exceptions.CommandError(
                'give --chains, --bindings, --extra-boxes, --service-types, '
                '--snapshots or --webhooks'
            )
        self.storm.quotas.update(self.project_id(parsed_args), **limits)


class UnsetQuota(_ProjectCommand):
    """Give a project the default limits again (admin only)"""

    examples = ('quota unset demo',)

    def take_action(self, parsed_args: base.Arguments) -> None:
        self.storm.quotas.reset(self.project_id(parsed_args))
