"""openstack storm binding verify"""

from collections.abc import Iterable, Sequence
import contextlib
from typing import Any

from osc_lib import exceptions

from storm import client
from storm.client import path
from storm.osc import arguments
from storm.osc import base
from storm.osc import display
from storm.osc import member
from storm.osc import progress


class VerifyBinding(base.List):
    """Compare the copies of a volume, or scrub its members

    Of a replicated volume it lists each range that differs, and repairs
    nothing. Of a dispersed one it repairs what parity allows, and counts the
    blocks. The exit status is 1 if a range differs or a block is lost.

    The volume may be attached. Repeating the command joins a verification
    that is under way.
    """

    examples = ('binding verify data',)

    fields = ('offset', 'length', 'copies')
    scrub_fields = ('bytes_total', 'damaged_blocks', 'lost_blocks')

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_volume(parser)
        arguments.add_wait_timeout(parser, f'it {arguments.NO_PROGRESS}')

    def take_action(
        self, parsed_args: base.Arguments
    ) -> tuple[Sequence[str], Iterable[Any]]:
        binding = self.find.binding(parsed_args.volume)
        self.binding = member.owner(self, binding)
        self.dispersed = path.has_members(self.binding)
        return super().take_action(parsed_args)

    def columns(self, args: base.Arguments) -> list[str]:
        return list(self.scrub_fields if self.dispersed else self.fields)

    def fetch(self, args: base.Arguments) -> list[client.Document]:
        storm, binding_id = self.storm, self.binding['id']
        calls = storm.dispersal if self.dispersed else storm.replication
        calls.verify(binding_id)
        with contextlib.closing(progress.Meter(self.app.stderr)) as meter:
            self.result = calls.wait_verified(
                binding_id,
                args.wait_timeout,
                lambda seen: meter.measure(
                    'verifying', seen['bytes_done'], seen['bytes_total']
                ),
            )
        if caveat := self.result['status_reason']:
            self.tell(f'Warning: {caveat}')
        members = calls.members(binding_id)
        for each in members:
            if self.dispersed and each['stage'] not in ('active', 'retiring'):
                continue  # It holds nothing of the store.
            if why := _why_not_compared(each):
                name = display.volume(each['volume_name'], each['volume_id'])
                self.tell(f'Warning: {name} {why}, so it may be left out.')
        if self.dispersed:
            return [self.result]
        names = {each['volume_id']: each['volume_name'] for each in members}

        def named(ids: str) -> str:
            return ','.join(names.get(each) or each for each in ids.split(','))

        return [
            each | {'copies': named(each['copies'])}
            for each in self.result['ranges']
        ]

    def run(self, parsed_args: base.Arguments) -> int:
        status = super().run(parsed_args)
        judge = _judge_scrub if self.dispersed else _judge_comparison
        self.tell(judge(self.result))
        return status


def _judge_comparison(result: client.Document) -> str:
    count, listed = result['differences'], len(result['ranges'])
    if not count:
        return 'No range differs.'
    what = 'a range differs' if count == 1 else f'{count:,} ranges differ'
    if listed < count:
        what += f', of which the first {listed:,} are listed'
    raise exceptions.CommandError(
        f'{what}; "openstack storm binding copy rebuild" overwrites the copy '
        'that you do not trust'
    )


def _judge_scrub(result: client.Document) -> str:
    if lost := result['lost_blocks']:
        raise exceptions.CommandError(
            f'{display.count(lost, "block")} cannot be read; if "openstack '
            'storm binding member list" shows members that are away, bring '
            'them back and verify again'
        )
    if damaged := result['damaged_blocks']:
        return f'Repaired {display.count(damaged, "block")}. None is lost.'
    return 'No block is damaged.'


def _why_not_compared(one: client.Document) -> str | None:
    if one['role'] == 'witness' or not one['volume_id']:
        return None
    return None if one['state'] == 'in-sync' else f'is {one["state"]}'
