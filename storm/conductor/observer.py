"""Finds out how a chain stands."""

from collections.abc import Callable
import math

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor.survey import Survey
from storm.conductor.wanted import paths
from storm.conductor.world import Platform
from storm.conductor.world import Recorded
from storm.conductor.world import World
from storm.model import steering
from storm.rpc import box
from storm.rpc import box_client


class Silence:
    """Times how long a box has not answered."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._since = math.inf

    def measure(self, answered: bool) -> float:
        now = self._clock()
        self._since = math.inf if answered else min(self._since, now)
        return max(0.0, now - self._since)


class Observer:
    """Serves one pass over a chain.

    The database is read afresh each time. The rest is slow to ask, so it is
    asked once, until a step that changes it says so.
    """

    def __init__(
        self,
        ctx: context.Context,
        chain_id: str,
        silence: Silence,
        survey: Survey,
    ) -> None:
        #: The platform is as an earlier pass saw it: good for waiting only.
        self.hearsay = False
        self._ctx = ctx
        self._chain_id = chain_id
        self._silence = silence
        self._survey = survey
        self._platform: Platform | str | None = None
        self._reports: list[steering.Report] | None = None
        self._status: box.Status | box_client.BoxError | None = None
        self._vetted: frozenset[str] = frozenset()

    def forget_platform(self) -> None:
        self._platform, self.hearsay = None, False
        self._survey.forget()

    def note_reports(self, reports: list[steering.Report]) -> None:
        self._reports = reports
        if isinstance(self._status, box_client.BoxError):
            self._status = None

    def note_status(self, status: box.Status | None) -> None:
        self._status = status

    def note_vetted(self, conversion_id: str) -> None:
        self._vetted |= {conversion_id}

    def look(self) -> World | None:
        """Return the chain's world, or None if the chain is gone."""
        with self._ctx.database.read() as tx:
            recorded = _read(tx, self._chain_id)
        if recorded is None:
            return None
        middlebox, host = recorded.middlebox, recorded.chain.gateway_host
        going = recorded.chain.deleting and not recorded.bindings
        if going or middlebox is None or host is None:
            return World(recorded=recorded, vetted=self._vetted)
        report = None
        if endpoint := paths.endpoint(recorded.published):
            report = self._ask_gateway(host)
            # With no gateway to call through, a call would only wait.
            if report and self._status is None:
                self._status = self._ask_box(endpoint)
        answer = self._status
        status = answer if isinstance(answer, box.Status) else None
        silent_for = self._silence.measure(status is not None)
        if self._platform is None and status:
            self._platform = self._survey.of_answering(middlebox)
        elif self._platform is None:
            recalled = self._survey.recall(silent_for)
            self.hearsay = recalled is not None
            self._platform = recalled or self._survey.ask(middlebox)
        platform = self._platform
        return World(
            recorded=recorded,
            platform=platform if isinstance(platform, Platform) else None,
            platform_error=platform if isinstance(platform, str) else None,
            report=report,
            status=status,
            box_error=str(answer) if answer and not status else None,
            certificate_due=self._certificate_due(),
            silent_for=silent_for,
            vetted=self._vetted,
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

    def _ask_box(
        self, endpoint: box_client.Endpoint
    ) -> box.Status | box_client.BoxError:
        try:
            return self._ctx.boxes.status(endpoint)
        except box_client.BoxError as error:
            return error

    def _certificate_due(self) -> bool:
        if isinstance(self._status, box.Status):
            expiry = self._status.certificate_expiry
            return expiry is not None and self._ctx.authority.is_due(expiry)
        return isinstance(self._status, box_client.CertificateExpired)


def _read(tx: db.Transaction, chain_id: str) -> Recorded | None:
    chain = db.chains.find(tx, id=chain_id)
    if chain is None:
        return None
    bindings = db.bindings.list(tx, chain_id=chain_id)
    return Recorded(
        chain=chain,
        middlebox=db.middleboxes.find(tx, chain_id=chain_id),
        bindings=tuple(bindings),
        splices=tuple(db.splices.list(tx, chain_id=chain_id)),
        conversions=tuple(db.conversions.list(tx, chain_id=chain_id)),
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
