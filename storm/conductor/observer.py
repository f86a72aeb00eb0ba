"""Finds out how a chain stands."""

from collections.abc import Callable, Sequence
import dataclasses
import datetime

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor.calls import Answer
from storm.conductor.calls import Calls
from storm.conductor.survey import Survey
from storm.conductor.wanted import paths
from storm.conductor.world import Node
from storm.conductor.world import Platform
from storm.conductor.world import Recorded
from storm.conductor.world import World
from storm.model import steering
from storm.rpc import box
from storm.rpc import box_client

#: The most seconds between two questions about a binding's members.
MEMBER_INTERVAL = 60.0


@dataclasses.dataclass
class _Sight:
    """How one box is looked at, and what this pass has seen of it."""

    calls: Calls
    survey: Survey
    answer: Answer | None = None
    platform: Platform | str | None = None
    #: The platform is as an earlier pass saw it: good for waiting only.
    hearsay: bool = False


class Observer:
    """Looks at one chain.

    The database is read afresh each time. The rest is slow to ask, so it is
    asked once in a pass, until a step that changes it says so.
    """

    def __init__(
        self, ctx: context.Context, chain_id: str, clock: Callable[[], float]
    ) -> None:
        self._ctx = ctx
        self._chain_id = chain_id
        self._clock = clock
        self._sights: dict[str, _Sight] = {}
        self._reports: list[steering.Report] | None = None
        self._vetted: frozenset[str] = frozenset()
        self._counted: frozenset[str] = frozenset()
        self._audited: frozenset[str] = frozenset()
        self._cleared: frozenset[str] = frozenset()
        self._checked_at: dict[str, float] = {}
        self._revision = 0
        self._gateway_host: str | None = None

    def begin_pass(self) -> None:
        self._reports, self._vetted = None, frozenset()
        self._sights = {
            box_id: _Sight(sight.calls, sight.survey)
            for box_id, sight in self._sights.items()
        }

    @property
    def hearsay(self) -> list[str]:
        """The boxes whose platform this pass has not asked about."""
        return [name for name, sight in self._sights.items() if sight.hearsay]

    def forget_platform(self, *box_ids: str) -> None:
        for sight in (self._sights[box_id] for box_id in box_ids):
            sight.platform, sight.hearsay = None, False
            sight.survey.forget()

    def note_reports(self, reports: list[steering.Report]) -> None:
        self._reports = reports
        for sight in self._sights.values():
            if isinstance(sight.answer, box_client.BoxError):
                sight.answer = None

    def note_status(self, box_id: str, status: box.Status | None) -> None:
        self._sights[box_id].answer = status

    def note_vetted(self, conversion_id: str) -> None:
        self._vetted |= {conversion_id}

    def note_counted(self, binding_id: str) -> None:
        self._counted |= {binding_id}

    def note_audited(self, binding_id: str) -> None:
        self._audited |= {binding_id}

    def note_cleared(self, *binding_ids: str) -> None:
        self._cleared |= {*binding_ids}

    def note_checked(self, binding_id: str) -> None:
        self._checked_at[binding_id] = self._clock()

    def forget_check(self, binding_id: str) -> None:
        self._checked_at.pop(binding_id, None)

    def look(self) -> World | None:
        """Return the chain's world, or None if the chain is gone."""
        with self._ctx.database.read() as tx:
            recorded = _read(tx, self._chain_id)
            boxes = db.middleboxes.list(tx, chain_id=self._chain_id)
        if recorded is None:
            return None
        host = recorded.chain.gateway_host
        going = recorded.chain.deleting and not recorded.bindings
        self._follow([] if going else [b for b in boxes if not b.deleting])
        if self._gateway_host not in (None, host):
            # The ports must follow, even if the boxes answer without that.
            self.forget_platform(*self._sights)
        self._gateway_host = host
        endpoints = paths.endpoints(recorded.published)
        report = None
        if host and endpoints and not going:
            report = self._ask_gateway(host)
        # With no gateway to call through, a call would only wait.
        nodes = tuple(
            self._look_at(
                each,
                endpoints.get(each.id) if report else None,
                recorded.chain,
            )
            for each in boxes
        )
        self._forget_answers(recorded)
        line = [node for node in nodes if not node.record.standby]
        last = max(line, key=lambda node: node.record.position, default=None)
        if last and last.status:
            # It shows by itself which of these it replicates.
            self.note_cleared(*(v.binding_id for v in last.status.volumes))
        patience = self._ctx.conf.conductor.replace_after
        return World(
            recorded=recorded,
            nodes=nodes,
            report=report,
            vetted=self._vetted,
            counted=self._counted,
            audited=self._audited,
            cleared=self._cleared,
            checked=frozenset(self._checked_at),
            replace_after=datetime.timedelta(seconds=patience),
            now=model.now(),
        )

    def _forget_answers(self, recorded: Recorded) -> None:
        """A revision goes back only if the database has been restored."""
        restored = recorded.chain.revision < self._revision
        self._revision = recorded.chain.revision
        known = {each.id for each in recorded.bindings if not restored}
        self._counted &= known
        self._audited &= known
        self._cleared &= known
        interval = min(self._ctx.conf.conductor.replace_after, MEMBER_INTERVAL)
        self._checked_at = {
            binding_id: time
            for binding_id, time in self._checked_at.items()
            if self._clock() - time < interval
        }

    def _follow(self, boxes: Sequence[model.Middlebox]) -> None:
        ctx, clock = self._ctx, self._clock
        self._sights = {
            each.id: self._sights.get(each.id)
            or _Sight(Calls(ctx, clock), Survey(ctx, clock))
            for each in boxes
        }

    def _look_at(
        self,
        record: model.Middlebox,
        endpoint: box_client.Endpoint | None,
        chain: model.Chain,
    ) -> Node:
        sight = self._sights.get(record.id)
        if sight is None:
            return Node(record=record)
        if endpoint and sight.answer is None:
            alone = len(self._sights) == 1
            sight.answer = sight.calls.ask(endpoint, alone=alone)
        answer = _credible(sight.answer, chain)
        status = answer if isinstance(answer, box.Status) else None
        silent_for = sight.calls.silence(status is not None)
        if sight.platform is None and status:
            sight.platform = sight.survey.of_answering(record)
        elif sight.platform is None:
            recalled = sight.survey.recall(silent_for)
            sight.hearsay = recalled is not None
            sight.platform = recalled or sight.survey.ask(record)
        platform = sight.platform
        return Node(
            record=record,
            platform=platform if isinstance(platform, Platform) else None,
            platform_error=platform if isinstance(platform, str) else None,
            status=status,
            error=str(answer) if answer and not status else None,
            certificate_due=self._certificate_due(answer),
            silent_for=silent_for,
        )

    def _ask_gateway(self, host: str) -> steering.Report | None:
        if self._reports is None:
            try:
                self._reports = self._ctx.gateways.get_reports(host)
            except Exception as error:
                self._reports = [
                    steering.Report(
                        chain_id=self._chain_id,
                        generation=None,
                        error=context.explain(error),
                    )
                ]
        mine = (r for r in self._reports if r.chain_id == self._chain_id)
        return next(mine, None)

    def _certificate_due(self, answer: Answer | None) -> bool:
        if isinstance(answer, box.Status):
            expiry = answer.certificate_expiry
            return expiry is not None and self._ctx.authority.is_due(expiry)
        return isinstance(answer, box_client.CertificateExpired)


def _credible(answer: Answer | None, chain: model.Chain) -> Answer | None:
    """Turn a status whose generation cannot be true into an error.

    The chain's revision catches up with a box that is ahead, as after a
    restore, so a box could use the numbers up. The bound is the clock in
    milliseconds, which no chain outruns and no series of claims can move.
    """
    bound = max(chain.revision, model.now().timestamp() * 1000)
    if isinstance(answer, box.Status) and answer.generation > bound:
        return box_client.BoxError(
            'the middle-box claims orders that it was never given '
            f'(generation {answer.generation})'
        )
    return answer


def _read(tx: db.Transaction, chain_id: str) -> Recorded | None:
    chain = db.chains.find(tx, id=chain_id)
    if chain is None:
        return None
    bindings = db.bindings.list(tx, chain_id=chain_id)
    inspected = chain.plugin_id
    sets = db.replica_sets.list(tx, chain_id=chain_id)
    dispersals = db.dispersals.list(tx, chain_id=chain_id)
    verifications: Sequence[model.Verification] = ()
    if sets or dispersals:
        verifications = db.verifications.list(
            tx, chain_id=chain_id, finished_at=None
        )
    return Recorded(
        chain=chain,
        types=db.plugins.catalogue(tx, chain.project_id),
        plugin=db.plugins.find(tx, id=inspected) if inspected else None,
        bindings=tuple(bindings),
        splices=tuple(db.splices.list(tx, chain_id=chain_id)),
        conversions=tuple(db.conversions.list(tx, chain_id=chain_id)),
        replica_sets={each.id: each for each in sets},
        dispersals={each.id: each for each in dispersals},
        members=tuple(db.members.list(tx, chain_id=chain_id)),
        verifications=tuple(verifications),
        incidents=tuple(db.incidents.of_chain(tx, chain_id)),
        snapshots=tuple(db.snapshots.list(tx, chain_id=chain_id)),
        candidates={
            binding.id: _candidates(tx, binding)
            for binding in bindings
            if binding.adopt and not binding.format_state.touched
        },
        headers=db.headers.digests(tx, chain_id),
        published=db.published.get(tx, chain_id),
    )


def _candidates(tx: db.Transaction, binding: model.Binding) -> tuple[str, ...]:
    """List the keys that may open a volume, the likeliest first."""
    kept = db.kept_keys.list(
        tx,
        project_id=binding.project_id,
        volume_id=binding.volume_id,
        newest_first=True,
    )
    return tuple(k.key_ref for k in sorted(kept, key=lambda key: key.spent))
