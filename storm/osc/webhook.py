"""openstack storm webhook ..."""

from storm import client
from storm.osc import arguments
from storm.osc import base
from storm.osc import event
from storm.osc import lists
from storm.osc import typos

_KEEP_IT = 'Give the secret to the receiver now: it is not shown again.'


def _add_webhook(parser: base.Parser) -> None:
    parser.add_argument(
        'webhook', metavar='<webhook>', help='The webhook (name or ID)'
    )


class CreateWebhook(base.Show):
    """Have new events posted to a URL, signed with a secret shown only now"""

    examples = (
        'webhook create pager https://hooks.example.com/storm '
        '--min-severity warning',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument('name', metavar='<name>', help='A name for it')
        parser.add_argument(
            'url',
            metavar='<url>',
            help='Where to post them; the operator must allow it',
        )
        parser.add_argument(
            '--chain',
            metavar='<chain>',
            help='Only those of this chain (name or ID)',
        )
        parser.add_argument(
            '--volume',
            metavar='<volume>',
            help='Only those of this bound volume (name or ID)',
        )
        parser.add_argument(
            '--binding',
            metavar='<binding>',
            help="Only those of this binding (ID, or its volume's name)",
        )
        event.add_filters(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        filters = event.chosen_filters(args)
        if args.chain is not None:
            filters['chain_id'] = self.find.chain(args.chain)['id']
        if args.volume is not None:
            binding = self.find.binding(args.volume)
            filters['volume_id'] = binding['volume_id']
        if args.binding is not None:
            filters['binding_id'] = self.find.binding_id(args.binding)
        for hint in typos.in_filters(self.storm, args):
            self.tell(hint)
        webhook = self.storm.webhooks.create(args.name, args.url, filters)
        self.tell(_KEEP_IT)
        return webhook


class ListWebhook(lists.ProjectList):
    """List webhooks, and how their deliveries fare"""

    examples = ('webhook list --long',)

    fields = ('id', 'name', 'url', 'status', 'status_reason', 'delivered_at')
    long_fields = (
        'filters',
        'failures',
        'missed',
        'next_attempt_at',
        'created_at',
    )

    def add_arguments(self, parser: base.Parser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--name', metavar='<name>', help='List only those with this name'
        )
        arguments.add_limit(parser)

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        return self.storm.webhooks.list(
            name=args.name, limit=args.limit, **self.filters(args)
        )


class ShowWebhook(base.Show):
    """Show a webhook"""

    examples = ('webhook show pager',)

    def add_arguments(self, parser: base.Parser) -> None:
        _add_webhook(parser)

    def fetch(self, args: base.Arguments) -> client.Document:
        return self.storm.webhooks.find(args.webhook)


class SetWebhook(base.Show):
    """Change a webhook, and try a failed delivery again at once"""

    examples = ('webhook set pager --new-secret',)

    def add_arguments(self, parser: base.Parser) -> None:
        _add_webhook(parser)
        parser.add_argument('--name', metavar='<name>', help='A new name')
        parser.add_argument(
            '--url',
            metavar='<url>',
            help='A new URL, which also gets what is still undelivered',
        )
        parser.add_argument(
            '--new-secret',
            action='store_true',
            help='Sign with a new secret, which is shown only now',
        )

    def fetch(self, args: base.Arguments) -> client.Document:
        given = {'name': args.name, 'url': args.url}
        webhook = self.storm.webhooks.update(
            self.storm.webhooks.find(args.webhook)['id'],
            new_secret=args.new_secret,
            **{key: text for key, text in given.items() if text is not None},
        )
        if args.new_secret:
            self.tell(_KEEP_IT)
        return webhook


class DeleteWebhook(base.Command):
    """Delete webhooks, and give up what they have not delivered"""

    examples = ('webhook delete pager',)

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'webhooks',
            metavar='<webhook>',
            nargs='+',
            help='The webhooks (name or ID)',
        )

    def take_action(self, parsed_args: base.Arguments) -> None:
        webhooks = self.storm.webhooks
        base.for_each(
            parsed_args.webhooks,
            lambda name: webhooks.delete(webhooks.find(name)['id']),
        )
