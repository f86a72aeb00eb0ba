"""Finds out how a chain stands."""

from collections.abc import Callable
import functools
import math

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor import wanted
from storm.conductor.world import Platform
from storm.conductor.world import Recorded
from storm.conductor.world import World
from storm.drivers import compute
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
        self, ctx: context.Context, chain_id: str, silence: Silence
    ) -> None:
        self._ctx = ctx
        self._chain_id = chain_id
        self._silence = silence
        self._platform: Platform | str | None = None
        self._reports: list[steering.Report] | None = None
        self._status: box.Status | str | None = None

    def forget_platform(self) -> None:
        self._platform = self._status = None

    def note_reports(self, reports: list[steering.Report]) -> None:
        self._reports = reports
        if isinstance(self._status, str):
            self._status = None

    def note_status(self, status: box.Status | None) -> None:
        self._status = status

    def look(self) -> World | None:
        """Return the chain's world, or None if the chain is gone."""
        recorded = self._read()
        if recorded is None:
            return None
        middlebox, host = recorded.middlebox, recorded.chain.gateway_host
        going = recorded.chain.deleting and not recorded.bindings
        if going or middlebox is None or host is None:
            return World(recorded=recorded)
        if self._platform is None:
            self._platform = self._ask_drivers(middlebox)
        platform = self._platform
        endpoint = wanted.endpoint(recorded.published)
        if endpoint and self._reports is None:
            self._reports = self._ask_gateway(host)
        mine = (r for r in self._reports or () if r.chain_id == self._chain_id)
        report = next(mine, None)
        if endpoint and self._status is None and _may_answer(platform):
            self._status = self._ask_box(endpoint, report)
        status = self._status
        return World(
            recorded=recorded,
            platform=platform if isinstance(platform, Platform) else None,
            platform_error=platform if isinstance(platform, str) else None,
            report=report,
            status=status if isinstance(status, box.Status) else None,
            box_error=status if isinstance(status, str) else None,
            silent_for=self._silence.measure(isinstance(status, box.Status)),
        )

    def _read(self) -> Recorded | None:
        chain_id = self._chain_id
        with self._ctx.database.read() as tx:
            chain = db.chains.find(tx, id=chain_id)
            if chain is None:
                return None
            bindings = db.bindings.list(tx, chain_id=chain_id)
            kept_keys = functools.partial(
                db.kept_keys.list,
                tx,
                project_id=chain.project_id,
                newest_first=True,
            )
            return Recorded(
                chain=chain,
                middlebox=db.middleboxes.find(tx, chain_id=chain_id),
                bindings=tuple(bindings),
                splices=tuple(db.splices.list(tx, chain_id=chain_id)),
                kept_keys=tuple(
                    key
                    for binding in bindings
                    if binding.adopt and not binding.format_state.touched
                    for key in kept_keys(volume_id=binding.volume_id)
                ),
                published=db.published.get(tx, chain_id),
            )

    def _ask_drivers(self, middlebox: model.Middlebox) -> Platform | str:
        drivers = self._ctx.drivers
        try:
            return Platform(
                network=drivers.network.find_network(self._chain_id),
                port=drivers.network.find_port(self._chain_id, middlebox.id),
                server=drivers.compute.find(middlebox.id),
            )
        except Exception as error:
            return context.explain(error)

    def _ask_gateway(self, host: str) -> list[steering.Report]:
        try:
            return self._ctx.gateways.get_reports(host)
        except Exception as error:
            cause = context.explain(error)
            return [
                steering.Report(
                    chain_id=self._chain_id, generation=None, error=cause
                )
            ]

    def _ask_box(
        self, endpoint: box_client.Endpoint, report: steering.Report | None
    ) -> box.Status | str:
        if report is None:
            # There is no gateway to call through, so a call would only wait.
            return 'waiting for the gateways'
        try:
            return self._ctx.boxes.status(endpoint)
        except box_client.BoxError as error:
            return str(error)


def _may_answer(platform: Platform | str) -> bool:
    if isinstance(platform, str):
        return True
    server = platform.server
    return server is not None and server.state is compute.State.RUNNING
