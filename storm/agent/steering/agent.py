"""The loops that keep a gateway host as the conductor wants it."""

from collections.abc import Callable
import logging
import threading
import time

from oslo_config import cfg

from storm.agent.steering import flows
from storm.agent.steering import gateways
from storm.agent.steering import guards
from storm.agent.steering import memory as remembering
from storm.agent.steering import openflow
from storm.agent.steering import switch as switching
from storm.common import loops
from storm.model import errors
from storm.model import steering
from storm.privileged import ovs
from storm.rpc import conductor as conductor_rpc

LOG = logging.getLogger(__name__)

#: Seconds that a new agent waits for a conductor, whose word is newer than
#: the saved state.
GRACE = 3.0

_FAILURES = (errors.StormError, OSError, ValueError)


class Agent:
    """Builds, mends and removes. Stopping it leaves everything running."""

    def __init__(
        self,
        conf: cfg.ConfigOpts,
        conductor: conductor_rpc.Conductor,
        memory: remembering.Memory | None = None,
    ) -> None:
        self._memory = memory
        self._conf = conf.steering
        self._conductor = conductor
        self._table = openflow.FlowTable(
            self._conf.ovs_run_dir, switching.BRIDGE
        )
        neutron = self._conf.integration_bridge
        kind = switching.NeutronSwitch if neutron else switching.Switch
        self._switch = kind(
            namespace=self._conf.switch_namespace,
            ovs_run_dir=self._conf.ovs_run_dir,
            storage_bridge=neutron or self._conf.storage_bridge,
        )
        self._guards = guards.Guards(self._conf.guard_user)
        self._gateways = gateways.Gateways(
            self._switch, self._guards, self._conf.namespace_prefix
        )

        self._fetching = threading.Lock()
        #: None until the conductor has answered.
        self._wanted: list[steering.Chain] | None = None
        #: What to go by instead, once the conductor has had its chance.
        self._remembered = memory.load() if memory else None
        self._remember_at = time.monotonic() + GRACE

        self._building = threading.Lock()
        #: The chains that have anything here, as of the last survey or since.
        self._present: set[str] = set()
        self._survey_at = 0.0
        #: What each chain was built from, and when to check it again.
        self._built: dict[str, tuple[steering.Chain, float]] = {}
        self._reports: list[steering.Report] = []

        self._stopping = threading.Event()
        # Apart, so that a repair never waits for the conductor, nor a guard
        # for Open vSwitch.
        self._fetcher = self._thread(self._fetch, 'fetch the wanted state')
        self._builder = self._thread(self._reconcile, 'steer')
        self._warden = self._thread(self._guards.check, 'check the guards')

    def start(self) -> None:
        self._fetcher.start()
        self._builder.start()
        self._warden.start()

    def stop(self) -> None:
        """Finish the round in hand. A fetch may be left waiting."""
        self._stopping.set()
        self._builder.join()
        self._warden.join()

    def sync(self) -> list[steering.Report]:
        """Fetch the wanted state, build it, and report."""
        self._fetch()
        return self._reconcile()

    def get_reports(self) -> list[steering.Report]:
        return self._reports

    def _thread(
        self, step: Callable[[], object], purpose: str
    ) -> threading.Thread:
        arguments = step, purpose, self._conf.poll_interval, self._stopping
        return threading.Thread(
            target=loops.repeat, args=arguments, daemon=True
        )

    def _fetch(self) -> None:
        # One at a time, or an old answer could replace a newer one.
        with self._fetching:
            wanted = self._conductor.get_steering(self._conf.host)
            if self._memory:
                self._memory.save(wanted)
            self._wanted = wanted

    def _reconcile(self) -> list[steering.Report]:
        with self._building:
            wanted = self._wanted
            if wanted is None and time.monotonic() >= self._remember_at:
                wanted = self._remembered
            if wanted is None:
                return []
            try:
                self._reports = self._apply(wanted)
            except _FAILURES as error:
                self._survey_at = 0.0
                self._reports = [_report(c, str(error)) for c in wanted]
                raise
            return self._reports

    def _apply(self, wanted: list[steering.Chain]) -> list[steering.Report]:
        self._survey()
        self._doubt_one()
        ports = self._table.ports()
        problems = {chain.id: self._build(chain, ports) for chain in wanted}

        ports = self._table.ports()
        planned: list[flows.Flow] = []
        reports = []
        for chain in wanted:
            plan = flows.plan(chain, *gateways.chain_ports(chain.id))
            planned += plan
            problem = problems[chain.id] or _missing_ports(plan, ports)
            reports.append(_report(chain, problem))
        self._table.replace(planned, ports)

        for chain_id in sorted(self._present - problems.keys()):
            if problem := self._remove(chain_id):
                reports.append(
                    steering.Report(
                        chain_id=chain_id, generation=None, error=problem
                    )
                )
        return reports

    def _survey(self) -> None:
        """Now and then, check the bridge and look for what is left over."""
        if time.monotonic() >= self._survey_at:
            ovs.create_bridge(
                self._conf.ovs_run_dir,
                switching.BRIDGE,
                self._switch.datapath_type(self._conf.datapath_type),
            )
            self._present = self._gateways.chain_ids()
            self._survey_at = time.monotonic() + self._conf.repair_interval

    def _doubt_one(self) -> None:
        """Have the chain that is most overdue checked again.

        Only one, so that a round takes no longer on a host with many.
        """
        due = [(at, chain.id) for chain, at in self._built.values()]
        if due and min(due)[0] <= time.monotonic():
            del self._built[min(due)[1]]

    def _build(
        self, chain: steering.Chain, ports: dict[str, int]
    ) -> str | None:
        """Build or check a chain's gateways if need be; say what failed."""
        built, _ = self._built.get(chain.id, (None, None))
        needed = {*gateways.chain_ports(chain.id)}
        if self._conf.integration_bridge:
            needed.add(steering.uplink_interface(chain.id))
        if built == chain and needed <= ports.keys():
            return None
        self._present.add(chain.id)
        self._built.pop(chain.id, None)
        try:
            self._gateways.build(chain)
        except _FAILURES as error:
            return f'Cannot build the gateways: {error}'
        check_at = time.monotonic() + self._conf.repair_interval
        self._built[chain.id] = chain, check_at
        return None

    def _remove(self, chain_id: str) -> str | None:
        self._built.pop(chain_id, None)
        try:
            self._gateways.remove(chain_id)
        except _FAILURES as error:
            return f'Cannot remove the gateways: {error}'
        self._present.discard(chain_id)
        return None


def _missing_ports(
    plan: list[flows.Flow], ports: dict[str, int]
) -> str | None:
    missing = sorted({flow.in_port for flow in plan} - ports.keys())
    if missing:
        return f'{switching.BRIDGE} has no port {", ".join(missing)}.'
    return None


def _report(chain: steering.Chain, error: str | None) -> steering.Report:
    return steering.Report(
        chain_id=chain.id, generation=chain.generation, error=error
    )
