"""What the orders about one copy or one member of a volume share."""

from collections.abc import Callable
import contextlib

from storm import client
from storm.client import members
from storm.osc import arguments
from storm.osc import base
from storm.osc import notes
from storm.osc import progress

_SET_ASIDE = 'original', 'aside'


class Order(base.Command):
    #: copy or member.
    noun: str

    @property
    def calls(self) -> members.Members:
        raise NotImplementedError

    def find_binding(self, name: str) -> client.Document:
        return self.find.binding(name)

    def measure(self, whole: client.Document) -> tuple[str, int, int]:
        """Name any work under way, and give its bytes done and in all."""
        raise NotImplementedError

    def order(self, args: base.Arguments) -> None:
        raise NotImplementedError

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_volume(parser)
        parser.add_argument(
            'member',
            metavar=f'<{self.noun}>',
            help=f"The {self.noun}'s volume (name or ID)",
        )
        arguments.add_wait(parser, arguments.NO_PROGRESS)

    def take_action(self, parsed_args: base.Arguments) -> None:
        self.binding = self.find_binding(parsed_args.volume)
        try:
            self.member = self.calls.find(
                self.binding['id'], parsed_args.member
            )
        except client.errors.NotFound as error:
            error.add_note(
                f'"openstack storm binding {self.noun} list" shows them.'
            )
            raise
        self.order(parsed_args)

    def rebuild(self, args: base.Arguments) -> None:
        refusals = notes.Notes(self.storm, self.binding, 'rebuild-refused')

        def in_sync(whole: client.Document) -> bool:
            if refusal := refusals.new():
                raise client.errors.Failed(
                    f'the rebuild was refused: {refusal["reason"]}'
                )
            now = self._find_in(whole)
            if now is None:
                raise client.errors.Failed(
                    f'the {self.noun} has left the volume'
                )
            return now['state'] == 'in-sync' and not now['rebuild_ordered']

        self.calls.rebuild(self.binding['id'], self.member['id'])
        self.follow(args, in_sync)

    def replace(self, args: base.Arguments) -> None:
        def gone(whole: client.Document) -> bool:
            now = self._find_in(whole)
            # StorM never deletes the bound volume.
            return not now or (now['role'], now['stage']) == _SET_ASIDE

        self.calls.replace(self.binding['id'], self.member['id'])
        self.follow(args, gone)

    def follow(
        self, args: base.Arguments, done: Callable[[client.Document], bool]
    ) -> None:
        """With --wait, show the work until ``done`` says so."""
        if not args.wait:
            return

        def show_and_judge(whole: client.Document) -> bool:
            work, so_far, total = self.measure(whole)
            if total:
                meter.measure(work, so_far, total)
            finished = done(whole)
            if not (total or finished):
                phase = f'the volume is {whole["health"]}'
                if whole['health'] == 'healthy':
                    phase = 'the order is being carried out'
                reason = whole['status_reason']
                meter.measure(f'Waiting: {phase}', 0, 0, reason)
            return finished

        with contextlib.closing(progress.Meter(self.app.stderr)) as meter:
            self.calls.wait_until(
                self.binding['id'], show_and_judge, args.wait_timeout
            )

    def _find_in(self, whole: client.Document) -> client.Document | None:
        same = (m for m in whole['members'] if m['id'] == self.member['id'])
        return next(same, None)
