"""openstack storm rule ..."""

import argparse
import datetime
import os
import pathlib

from osc_lib import exceptions

from storm import client
from storm.model import errors
from storm.model import learning
from storm.model import rules
from storm.osc import arguments
from storm.osc import base
from storm.osc import display
from storm.osc import moments
from storm.osc import recordings
from storm.osc import rule_files

#: Of those that are fetched to learn from.
MAX_EVENTS = 100_000


class CheckRule(base.Command):
    """Check rule files, and name the line of a mistake"""

    examples = ('rule check my.rules',)

    auth_required = False

    def add_arguments(self, parser: base.Parser) -> None:
        _add_files(parser)

    def take_action(self, parsed_args: base.Arguments) -> None:
        text = rule_files.load(parsed_args.files, self.tell)
        print(display.rules_summary(text), file=self.app.stdout)


class ShowRule(base.Command):
    """Print the rule file of a chain's monitor, or a built-in one"""

    examples = ('rule show vault > my.rules', 'rule show builtin:ganiw')

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'chain',
            metavar='<chain>',
            help=f'The chain (name or ID), or {rule_files.BUILTIN}ganiw',
        )

    def take_action(self, parsed_args: base.Arguments) -> None:
        if parsed_args.chain.startswith(rule_files.BUILTIN):
            texts = [rule_files.load([parsed_args.chain], self.tell)]
        else:
            found = self.find.chain(parsed_args.chain)
            texts = _monitor(found)['options'].get('rules', [])
        for text in texts:
            rule_files.write(text, self.app.stdout)


class SetRule(base.Command):
    """Replace the rule file of a chain's monitor

    Its volumes may be attached, and their I/O is not interrupted. The
    monitor's other options stay as they are.
    """

    examples = ('rule set vault builtin:ganiw my.rules --wait',)

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_chain(parser)
        _add_files(parser)
        arguments.add_wait(parser)

    def take_action(self, parsed_args: base.Arguments) -> None:
        text = rule_files.load(parsed_args.files, self.tell)
        _replace(self, parsed_args, text)


class UnsetRule(base.Command):
    """Remove the rule file of a chain's monitor"""

    examples = ('rule unset vault --wait',)

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_chain(parser)
        arguments.add_wait(parser)

    def take_action(self, parsed_args: base.Arguments) -> None:
        _replace(self, parsed_args, None)


class LearnRule(base.Command):
    """Print a draft of a rule that a stretch of events would have tripped

    A monitor must have watched the files at the time.
    """

    examples = ('rule learn intruder --volume data --since 10m > draft.rules',)

    # Saved events need no cloud.
    auth_required = False

    def add_arguments(self, parser: base.Parser) -> None:
        parser.add_argument(
            'name', metavar='<name>', type=_rule_name, help="The rule's name"
        )
        source = parser.add_mutually_exclusive_group(required=True)
        source.add_argument(
            '--volume',
            metavar='<volume>',
            help='Learn from the events of this bound volume (name or ID)',
        )
        source.add_argument(
            '--binding',
            metavar='<binding>',
            help="Learn from this binding's events (ID, or its volume's name)",
        )
        source.add_argument(
            '--events',
            metavar='<file>',
            help='Learn from what "event list -f json" or storm-relay has '
            'written ("-" is standard input)',
        )
        moments.add_range(parser)
        parser.add_argument(
            '--path',
            metavar='<path>',
            type=_absolute,
            help='Only events of this file, or of this directory and all '
            'beneath',
        )
        parser.add_argument(
            '--reads',
            action='store_true',
            help='Learn reads too, although a guest with the file in its '
            'cache will not repeat them',
        )

    def take_action(self, parsed_args: base.Arguments) -> None:
        if parsed_args.events is None:
            events = self._fetch(parsed_args)
        else:
            events = recordings.read(parsed_args.events)
        try:
            accesses = filter(None, map(learning.Access.of, events))
            chosen = [a for a in accesses if _is_chosen(a, parsed_args)]
        except (KeyError, TypeError, ValueError):
            raise exceptions.CommandError(
                'an event has no valid time; save all of its fields'
            ) from None
        try:
            draft = learning.draft(parsed_args.name, chosen)
        except errors.Invalid as error:
            raise exceptions.CommandError(str(error)) from None
        rule_files.write(draft, self.app.stdout)
        if any(event.get('type') == 'gap' for event in events):
            self.tell('The events have a gap, so the draft may lack steps.')

    def _fetch(self, args: base.Arguments) -> list[client.Document]:
        self.auth_required = True
        self.app.prepare_to_run_command(self)
        binding_id = args.binding and self.find.binding_id(args.binding)
        if args.volume is not None:
            binding_id = self.find.binding(args.volume)['id']
        types = rules.TYPES if args.reads else rules.CHANGES
        events = self.storm.events.list(
            binding_id=binding_id,
            types=','.join((*types, 'alert', 'gap')),
            since=args.since,
            until=args.until,
            limit=MAX_EVENTS + 1,
        )
        if len(events) > MAX_EVENTS:
            raise exceptions.CommandError(
                f'that stretch has over {MAX_EVENTS} events; shorten it with '
                '--since and --until'
            )
        return list(map(recordings.flat, events))


def _is_chosen(access: learning.Access, args: base.Arguments) -> bool:
    moment = datetime.datetime.fromisoformat
    return (
        (args.reads or access.type != 'read')
        and (args.since is None or access.time >= moment(args.since))
        and (args.until is None or access.time < moment(args.until))
        and (args.path is None or access.path[: len(args.path)] == args.path)
    )


def _add_files(parser: base.Parser) -> None:
    parser.add_argument(
        'files',
        metavar='<file>',
        nargs='+',
        help=f'Rule files, which are joined into one: {rule_files.HELP}',
    )


def _rule_name(text: str) -> str:
    try:
        rules.check_name(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return text


def _absolute(text: str) -> tuple[bytes, ...]:
    if not text.startswith('/'):
        raise argparse.ArgumentTypeError(f'{text!r} does not start with /')
    return tuple(map(os.fsencode, pathlib.PurePosixPath(text).parts[1:]))


def _monitor(found: client.Document) -> client.Document:
    services: list[client.Document] = found['services']
    for service in services:
        if service['name'] == 'monitor':
            return service
    raise exceptions.CommandError(
        f'chain {found["name"]!r} has no monitor; add one with "chain set '
        '--service monitor", followed by the services that it has'
    )


def _replace(
    command: base.Command, args: base.Arguments, text: str | None
) -> None:
    chains = command.storm.chains
    found = command.find.chain(args.chain)
    options = _monitor(found)['options']
    options.pop('rules', None)
    if text is not None:
        options['rules'] = [text]
    # With the generation, so that nobody else's change is undone.
    chains.update(
        found['id'], services=found['services'], generation=found['generation']
    )
    if args.wait:
        command.wait(args, chains.wait, found['id'], display.chain(found))
