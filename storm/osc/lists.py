"""Lists that can be narrowed to a project, a chain, a volume or a binding."""

from typing import Any

from storm.client import projects
from storm.osc import arguments
from storm.osc import base


class ProjectList(base.List):
    """A list of what a project owns."""

    def add_arguments(self, parser: base.Parser) -> None:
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
        arguments.add_project_domain(parser)

    def columns(self, args: base.Arguments) -> list[str]:
        fields = super().columns(args)
        if args.all_projects or args.long or base.asks_for(args, 'project_id'):
            fields.append('project_id')
        return fields

    def filters(self, args: base.Arguments) -> dict[str, Any]:
        owner = self.find.project_id(args.project, args.project_domain)
        if owner == projects.CURRENT:
            return {'all_projects': args.all_projects}
        return {'all_projects': True, 'project_id': owner}


class ChainList(ProjectList):
    """A list of what belongs to chains."""

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--chain',
            metavar='<chain>',
            help='List only those of this chain (name or ID)',
        )

    def filters(self, args: base.Arguments) -> dict[str, Any]:
        filters = super().filters(args)
        if args.chain is None:
            return filters
        chain = self.find.chain(args.chain, **filters)
        return filters | self.storm.chains.scope(chain)


class VolumeList(ChainList):
    """A list of what belongs to bound volumes."""

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--volume',
            metavar='<volume>',
            help='List only those of this volume (name or ID)',
        )

    def filters(self, args: base.Arguments) -> dict[str, Any]:
        filters = super().filters(args)
        if args.volume is not None:
            filters['volume_id'] = self.find.volume_id(args.volume, **filters)
        return filters


class BindingList(VolumeList):
    """A list of what belongs to bindings."""

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--binding',
            metavar='<binding>',
            help="List only those of this binding (ID, or its volume's name)",
        )

    def filters(self, args: base.Arguments) -> dict[str, Any]:
        filters = super().filters(args)
        if args.binding is not None:
            filters['binding_id'] = self.find.binding_id(args.binding)
        return filters
