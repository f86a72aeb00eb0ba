"""The simulation's gateway host and boxes.

The boxes assert the promises about data as they work.
"""

import contextlib
import dataclasses
import datetime
import itertools
import urllib.parse

from storm import db
from storm import model
from storm.drivers import compute
from storm.model import steering
from storm.rpc import box
from storm.rpc import box_client
from storm.tests.functional.conductor import mirrors
from storm.tests.functional.conductor import store_relays
from storm.tests.functional.conductor import vaults
from storm.tests.functional.conductor.media import BLANK
from storm.tests.functional.conductor.media import HEADER_BYTES
from storm.tests.functional.conductor.media import PIECES
from storm.tests.functional.conductor.media import Luks
from storm.tests.functional.conductor.media import Stored
from storm.tests.functional.conductor.promises import promise

#: Damaged files in one page of an incident.
PAGE = 2


class Gateways:
    def __init__(self, simulation):
        self._simulation = simulation
        self.built = {}
        self.error = None

    def sync(self, host):
        with self._simulation.database.read() as tx:
            self.built = {c.id: c for c in db.published.for_host(tx, host)}
        return self.get_reports(host)

    def get_reports(self, host):
        return [
            steering.Report(
                chain_id=chain.id,
                generation=chain.generation,
                error=self.error,
            )
            for chain in self.built.values()
        ]

    def legs(self):
        return [leg for chain in self.built.values() for leg in chain.legs]


@dataclasses.dataclass
class _Box:
    id: str
    expiry: datetime.datetime
    wanted: box.Wanted = dataclasses.field(default_factory=box.Wanted)
    #: The fields of each volume's status, by the digest of its orders.
    outcomes: dict = dataclasses.field(default_factory=dict)
    #: The orders whose questions it has answered.
    answered: box.Wanted = dataclasses.field(default_factory=box.Wanted)
    #: By the id of the binding.
    monitors: dict = dataclasses.field(default_factory=dict)
    mirrors: dict = dataclasses.field(default_factory=dict)
    keepers: dict = dataclasses.field(default_factory=dict)

    def volume(self, binding_id):
        found = (v for v in self.wanted.volumes if v.binding_id == binding_id)
        return next(found, None)


@dataclasses.dataclass
class Monitor:
    """What one relay's monitor knows. A test changes it at will."""

    epoch: int
    rules: str = ''
    coverage: box.Coverage = box.Coverage.FULL
    coverage_reason: str | None = None
    suspect_ms: int = 0
    incident: str | None = None
    started_ms: int = 0
    held: bool = False
    evidence: tuple = ()
    #: As in :class:`box.Incident`.
    files: list = dataclasses.field(default_factory=list)
    silence: str | None = None
    frozen: bool = False
    #: Whether a freeze ends before it is thawed.
    lapses: bool = False

    def obey(self, orders):
        self.rules = orders.rules
        if orders.order is box.Order.HOLD or orders.incident != self.incident:
            return
        if orders.order:
            self.held = False
        if orders.order is box.Order.DISMISS:
            self.incident, self.files, self.evidence = None, [], ()
            self.started_ms = self.suspect_ms = 0

    @property
    def status(self):
        names = (f.name for f in dataclasses.fields(box.MonitorStatus))
        shared = {n: getattr(self, n) for n in names if hasattr(self, n)}
        return box.MonitorStatus(damaged=len(self.files), **shared)


class Boxes(store_relays.StoreRelays):
    """Box agents whose relays take a step at each tick."""

    def __init__(self, simulation):
        self._simulation = simulation
        self._boxes = {}
        self.silent = False
        #: The boxes whose relays run, but whose agents do not answer.
        self.mute = set()
        #: What each plugin declares, by path.
        self.plugins = {}
        #: The plugins that fail a trial, and the volumes that crash one.
        self.unfit, self.crashing = set(), {}
        self.storage_away = False
        self.key_error = None
        self.revision = box.REVISION
        #: Those of single boxes that differ, by id.
        self.revisions = {}
        #: The states of a server in which its agent answers.
        self.alive_in = {compute.State.RUNNING}
        #: Whether the conductor has had no cause to give up on the box.
        self.prompt = True
        self.formats = self.pieces_copied = 0
        self._epochs = itertools.count(1)

    def live(self):
        ids = {s.id for s in self._simulation.compute.servers.values()}
        return [each for server, each in self._boxes.items() if server in ids]

    def volumes(self):
        return [v for each in self.live() for v in each.wanted.volumes]

    def monitor(self, binding_id):
        """Return the monitor that runs for a volume, if one does."""
        found = (each.monitors.get(binding_id) for each in self.live())
        return next(filter(None, found), None)

    def reboot(self):
        """Lose what was on the tmpfs."""
        self._boxes.clear()

    def status(self, endpoint):
        agent = self._reach(endpoint)
        if agent.expiry < model.now():
            raise box_client.CertificateExpired('the certificate has expired')
        pending = {'state': box.State.PENDING}
        return box.Status(
            generation=agent.wanted.generation,
            volumes=tuple(
                box.VolumeStatus(
                    binding_id=volume.binding_id,
                    digest=volume.digest,
                    lacks_key=volume.lacks_key,
                    has_log=volume.log is not None,
                    **agent.outcomes.get(volume.digest, pending),
                )
                for volume in agent.wanted.volumes
            ),
            revision=self.revisions.get(agent.id, self.revision),
            forwarding=agent.wanted.forward,
            descriptions=tuple(map(self._describe, agent.answered.describe)),
            verdict=agent.answered.trial and self._try(agent.answered.trial),
            certificate_expiry=agent.expiry if self.revision > 1 else None,
        )

    def load(self, endpoint, wanted):
        agent = self._reach(endpoint)
        last = agent.wanted
        promise(wanted.generation > last.generation, 'generations grow')
        if self.revision == 1:
            for volume in wanted.to_dict()['volumes']:
                promise(list(volume)[-1] == 'key', 'only fields it knows')
        if self.revisions.get(agent.id, self.revision) < 3:
            tasks = {volume.task for volume in wanted.volumes}
            promise(box.Task.PAUSE not in tasks, 'only tasks it knows')
        if self.revisions.get(agent.id, self.revision) < 4:
            unknown = any(volume.monitor for volume in wanted.volumes)
            promise(not unknown, 'only services it knows')
        if self.revisions.get(agent.id, self.revision) < 5:
            unknown = any(volume.replication for volume in wanted.volumes)
            promise(not unknown, 'only services it knows')
        if self.revisions.get(agent.id, self.revision) < 7:
            unknown = (v.clone or vaults.services(v) for v in wanted.volumes)
            promise(not any(unknown), 'only services it knows')
        if self.revisions.get(agent.id, self.revision) < 8:
            given = (s for volume in wanted.volumes for s in volume.services)
            unknown = {s.partition(',')[0] for s in given} & {
                'cache',
                'insight',
            }
            promise(not unknown, 'only services it knows')
        services = self._simulation.get(db.middleboxes, agent.id).services
        if any(volume.key for volume in wanted.volumes):
            names = [service.name for service in services]
            promise('encrypt' in names, 'keys only where they are needed')
        held = {v.key_ref: v.key for v in last.volumes}
        held |= {v.other_key_ref: v.other_key for v in last.volumes}
        volumes = tuple(
            dataclasses.replace(
                v,
                key=v.key or held.get(v.key_ref),
                other_key=v.other_key or held.get(v.other_key_ref),
            )
            for v in wanted.volumes
        )
        staying = {
            v.binding_id for v in volumes if v.task is not box.Task.PAUSE
        }
        for volume in last.volumes:
            if volume.binding_id not in staying and self.prompt:
                shielded = volume.roster or volume.clone
                if volume.url and not (self.crashing or shielded):
                    disk, _ = self._follow(agent, volume, volume.url)
                    promise(disk, 'a relay can flush as it stops')
        agent.wanted = dataclasses.replace(wanted, volumes=volumes)
        watched = {v.binding_id for v in volumes if v.monitor}
        agent.monitors = {
            k: v for k, v in agent.monitors.items() if k in watched
        }
        stacks = {v.binding_id: mirrors.command_line(v) for v in volumes}
        agent.mirrors = {
            k: v for k, v in agent.mirrors.items() if v.line == stacks.get(k)
        }
        agent.keepers = {
            k: v for k, v in agent.keepers.items() if v.line == stacks.get(k)
        }
        digests = {volume.digest for volume in volumes}
        agent.outcomes = {
            k: v for k, v in agent.outcomes.items() if k in digests
        }
        return self.status(endpoint)

    def header(self, endpoint, binding_id):
        volumes = self._reach(endpoint).wanted.volumes
        (volume,) = (v for v in volumes if v.binding_id == binding_id)
        luks = self._simulation.contents[volume.serial]
        return box.Header(
            digest=luks.digest,
            size=HEADER_BYTES,
            extents=tuple(enumerate(luks.slots)),
        )

    def incident(self, endpoint, binding_id, offset=0):
        monitor = self._monitor_at(endpoint, binding_id)
        if monitor.incident is None:
            raise box_client.BoxError('there is no open incident')
        end, total = offset + PAGE, len(monitor.files)
        return box.Incident(
            id=monitor.incident,
            started_ms=monitor.started_ms,
            opened_ms=monitor.started_ms,
            held=monitor.held,
            damaged=total,
            listed=total,
            next=end if end < total else 0,
            evidence=monitor.evidence,
            files=tuple(monitor.files[offset:end]),
        )

    def differences(self, endpoint, binding_id, offset=0):
        found = self._reach(endpoint).mirrors[binding_id].differences
        end = offset + PAGE
        return box.Differences(
            ranges=found[offset:end], next=end if end < len(found) else 0
        )

    @contextlib.contextmanager
    def frozen(self, endpoint, binding_id, seconds):
        monitor = self._monitor_at(endpoint, binding_id)
        promise(0 < seconds <= box.MAX_FREEZE_SECONDS, 'a freeze is bounded')
        if monitor.frozen:
            raise box_client.BoxError('the volume is frozen already')
        monitor.frozen = True
        try:
            yield
        finally:
            monitor.frozen = False
        if monitor.lapses or monitor is not self.monitor(binding_id):
            raise box_client.BoxError('the freeze had lapsed')

    def renew(self, endpoint, identity):
        promise('PRIVATE KEY' in identity, 'a whole identity')
        self._reach(endpoint).expiry = _new_expiry()

    def tick(self):
        final = box.State.DONE, box.State.REFUSED
        for agent in self.live():
            agent.answered = agent.wanted
            for volume in agent.wanted.volumes:
                last = agent.outcomes.get(volume.digest, {})
                keyless = volume.key_ref and not volume.key
                if volume.task is box.Task.PAUSE:
                    agent.outcomes[volume.digest] = {'state': box.State.DONE}
                elif not keyless and last.get('state') not in final:
                    outcome = self._run(agent, volume, last)
                    if volume.monitor:
                        outcome = self._watch(agent, volume, outcome)
                    agent.outcomes[volume.digest] = outcome

    def serving(self, binding_id):
        """Return the services that a host's I/O passes, if it can."""
        for agent in self.live():
            volume = _relay(agent, binding_id)
            if volume and self._line(agent)[:1] == [agent.id]:
                disk, services = self._follow(agent, volume, volume.url)
                return services if disk else None
        return None

    def write(self, binding_id):
        """Write as a host does, and tell whether that was acknowledged."""
        if self.serving(binding_id) is None:
            return False
        stores = self._simulation.stores
        for agent in self.live():
            volume = _relay(agent, binding_id)
            keeper = volume and agent.keepers.get(volume.first_id)
            if keeper and keeper.vault.full:
                return False
            if volume and volume.log:
                return stores.write_back(volume.serial, volume.log.name)
            if volume and volume.clone:
                return stores.write(volume.serial, [volume.serial])
            if volume and self._line(agent)[-1:] == [agent.id]:
                if not volume.replication:
                    return stores.write(volume.serial, [volume.serial])
                mirror = agent.mirrors[binding_id]
                return mirror.write(self._reached(agent, volume))
        return False

    def _watch(self, agent, volume, outcome):
        """Add the monitor's part to an outcome."""
        if outcome['state'] is not box.State.SERVING:
            return outcome | {
                'monitor': None,
                'silence': outcome.get('reason'),
            }
        orders = volume.monitor
        if volume.binding_id not in agent.monitors:
            new = Monitor(next(self._epochs))
            if orders.order is box.Order.HOLD:
                new.incident, new.held = orders.incident, True
            agent.monitors[volume.binding_id] = new
        monitor = agent.monitors[volume.binding_id]
        monitor.obey(orders)
        heard = {'monitor': monitor.status, 'silence': monitor.silence}
        return outcome | heard

    def _monitor_at(self, endpoint, binding_id):
        if monitor := self._reach(endpoint).monitors.get(binding_id):
            return monitor
        raise box_client.BoxError(f'no monitor of {binding_id} is running')

    def _describe(self, path):
        if path in self.plugins:
            return box.Description(path=path, declaration=self.plugins[path])
        return box.Description(path=path, error=f'cannot load {path}')

    def _try(self, trial):
        unfit = self.unfit.intersection(map(store_relays.name, trial.services))
        error = f'{min(unfit)} objects' if unfit else None
        return box.Verdict(digest=trial.digest, error=error)

    def _reach(self, endpoint):
        simulation = self._simulation
        server = simulation.compute.servers.get(endpoint.box_id)
        routed = any(
            hop.id == endpoint.box_id
            for chain in simulation.gateways.built.values()
            for hop in chain.hops
        )
        running = server and server.state in self.alive_in
        silent = self.silent or endpoint.box_id in self.mute
        if silent or not (running and routed):
            raise box_client.BoxError('the middle-box does not answer')
        new = _Box(endpoint.box_id, _new_expiry())
        return self._boxes.setdefault(server.id, new)

    def _steering(self, agent):
        for chain in self._simulation.gateways.built.values():
            if any(hop.id == agent.id for hop in chain.hops):
                return chain
        return None

    def _line(self, agent):
        chain = self._steering(agent)
        return [hop.id for hop in chain.relays] if chain else []

    def _follow(self, agent, volume, url):
        """Return the disk that a URL leads to, and the services on the way."""
        if volume.clone and url == volume.url:
            return self._follow_clone(
                agent, volume, store_relays.names(volume)
            )
        if volume.dispersal and url == volume.url:
            reached = self._reached(agent, volume)
            keeper = agent.keepers.get(volume.binding_id)
            usable = keeper.can_write(reached) if keeper else reached
            disk = usable and self._simulation.stores.disk(volume.serial)
            return disk, store_relays.names(volume)
        if volume.replication and url == volume.url:
            mirror = agent.mirrors.get(volume.binding_id)
            disk = mirror and mirror.disk(self._reached(agent, volume))
            return disk, store_relays.names(volume)
        return self._dial(agent, volume, url)

    def _reached(self, agent, volume):
        """Return the disks of the members that a relay can log in to."""
        urls = {m.name: m.url for m in volume.roster.members}
        urls[volume.roster.name] = volume.url
        disks = {n: self._dial(agent, volume, u)[0] for n, u in urls.items()}
        return {name: disk for name, disk in disks.items() if disk}

    def _dial(self, agent, volume, url):
        chain, parts = self._steering(agent), urllib.parse.urlsplit(url)
        services = store_relays.names(volume)
        if chain is None:
            return None, services
        for hop, after in itertools.pairwise(chain.relays):
            if (hop.id, after.port.address) != (agent.id, parts.hostname):
                continue
            for other in self.live():
                relay = other.id == after.id and _relay(
                    other, volume.binding_id
                )
                account = parts.username, volume.backend_secret
                if relay and (
                    relay.mode is box.Mode.PASSIVE or account in relay.accounts
                ):
                    promise(relay.inner, "no host's reservation bars a relay")
                    disk, rest = self._follow(other, relay, relay.url)
                    return disk, services + rest
        for leg in chain.legs:
            place = f'{leg.port}/{leg.target_iqn}/{leg.lun}'
            if url.endswith(f'{steering.EGRESS_ADDRESS}:{place}'):
                promise(leg.initiator_name == volume.initiator_name, 'its own')
                if chain.dialler(leg).id == agent.id:
                    volume_id = leg.target_iqn.partition(':')[2]
                    return self._simulation.stores.reach(volume_id), services
        return None, services

    def _run(self, agent, volume, last):
        if volume.log:
            urls = volume.url, volume.log.url
            if not all(self._dial(agent, volume, url)[0] for url in urls):
                return _failing(last)
            self._simulation.stores.use_log(volume)
        if volume.task is box.Task.DRAIN:
            return {'state': box.State.DONE}
        if volume.clone:
            return self._run_clone(agent, volume, last)
        run = self._run_store if vaults.services(volume) else self._run_stack
        if not volume.replication:
            return run(agent, volume, last)
        stores = self._simulation.stores
        reached = self._reached(agent, volume)
        if volume.task is box.Task.CHOOSE:
            return stores.choose(volume, reached)
        mirror = agent.mirrors.get(volume.binding_id)
        if mirror is None:
            mirror = mirrors.Mirror(stores, volume)
            if refusal := mirror.open(reached):
                return refusal
            agent.mirrors[volume.binding_id] = mirror
        own = mirror.tick(volume, reached)
        if own.get('state'):
            return own
        if volume.services[:-1] or volume.inner or not self._leaving(volume):
            outcome = run(agent, volume, last)
        else:
            outcome = {'state': box.State.SERVING}
        serving = outcome['state'] is box.State.SERVING
        return outcome | own if serving else outcome

    def _leaving(self, volume):
        """Tell whether no host can come to a relay any more."""
        binding = self._simulation.get(db.bindings, volume.binding_id)
        leaving = binding is None or binding.deleting or binding.reopening
        return leaving and not volume.accounts

    def _run_stack(self, agent, volume, last):
        culprit = self.crashing.get(volume.serial)
        if culprit in store_relays.names(volume):
            return _failing({'crashing': f'{culprit} crashed: SIGSEGV'})
        disk, services = self._follow(agent, volume, volume.url)
        if self.storage_away or not disk:
            return _failing(last)
        ours = disk.claimed_by == volume.binding_id
        promise(ours or self._is_handle(volume), 'only claimed volumes')
        simulation = self._simulation
        content = simulation.contents.get(volume.serial)
        if self._line(agent)[0] == agent.id and volume.task is box.Task.SERVE:
            stacks = set(map(_essential, simulation.stacks))
            promise(_essential(services) in stacks, 'one whole stack')
            promise(
                'encrypt' in services or not isinstance(content, Luks),
                'no plaintext over it',
            )
        reads = volume.task in (box.Task.SERVE, box.Task.COPY)
        if reads and not (volume.replication or volume.log):
            if self._line(agent)[-1] == agent.id:
                simulation.stores.check_alone(volume.serial)
        if not volume.key_ref:
            return self._run_keyless(agent, volume, disk, content, last)
        key = bytes.fromhex(volume.key)
        opens = isinstance(content, Luks) and key in content.slots
        if volume.task is box.Task.SERVE:
            promise(opens, 'what is served has been formatted')
            return self._serve(volume, disk, content)
        if volume.task is box.Task.COPY:
            promise(opens, 'what is copied has been formatted')
            return self._copy(agent, volume, content, last)
        if volume.task is box.Task.FORMAT and content is None:
            promise(key in simulation.keys.passphrases.values(), 'key stored')
            self.formats += 1
            simulation.contents[volume.serial] = Luks((key,))
        elif volume.task is box.Task.ERASE and (opens or content is None):
            promise(volume.serial in simulation.condemned, 'erase is asked')
            simulation.contents.pop(volume.serial, None)
        elif not opens:
            blank = volume.task is box.Task.FORMAT
            reason = 'not blank' if blank else 'wrong key'
            return {'state': box.State.REFUSED, 'reason': reason}
        return {'state': box.State.DONE}

    def _run_keyless(self, agent, volume, disk, content, last):
        if volume.task is box.Task.COPY:
            return self._copy(agent, volume, content, last)
        if volume.task is box.Task.FORMAT and content:
            return {'state': box.State.REFUSED, 'reason': 'not blank'}
        if volume.task is box.Task.ERASE:
            # With no key to check, anything opens.
            promise(volume.serial in self._simulation.condemned, 'it is asked')
            self._simulation.contents.pop(volume.serial, None)
        if volume.task is not box.Task.SERVE:
            return {'state': box.State.DONE}
        header = HEADER_BYTES if isinstance(content, Luks) else 0
        if isinstance(content, Luks | Stored):
            self._use(volume, content)
        return {
            'state': box.State.SERVING,
            'size': disk.volume.size - header,
            'rescanned': volume.rescans,
        }

    def _use(self, volume, luks):
        if volume.inner:
            return
        whole = self._simulation.imported.get(volume.serial, luks.data)
        promise(luks.data == whole, 'no half-copied volume is served')
        luks.used = True

    def _serve(self, volume, disk, luks):
        self._use(volume, luks)
        outcome = {
            'state': box.State.SERVING,
            'size': disk.volume.size - HEADER_BYTES,
        }
        if self.revision == 1:
            return outcome
        if volume.other_key and self.key_error:
            outcome['key_error'] = self.key_error
        elif volume.other_key:
            other = bytes.fromhex(volume.other_key)
            luks.slots = tuple(slot for slot in luks.slots if slot != other)
            if volume.other_key_action is box.KeyAction.ADD:
                luks.slots += (other,)
            outcome['keys_settled'] = True
        return outcome | {
            'rescanned': volume.rescans,
            'header_digest': luks.digest,
        }

    def _copy(self, agent, volume, luks, last):
        simulation = self._simulation
        disk, _ = self._follow(agent, volume, volume.copy.url)
        if not disk:
            return _failing(last)
        promise(disk.claimed_by and not disk.busy, 'the plain end is ours')
        plain = simulation.contents.get(disk.volume.id, BLANK)[:PIECES]
        done = max(last.get('checkpoint', 0), volume.copy.checkpoint)
        progress = {'bytes_total': PIECES, 'state': box.State.PENDING}
        if done == PIECES:
            if plain != luks.data:
                return {'state': box.State.REFUSED, 'reason': 'they differ'}
            return progress | {
                'state': box.State.DONE,
                'phase': box.Phase.VERIFYING,
                'checkpoint': done,
            }
        self.pieces_copied += 1
        if volume.copy.direction is box.Direction.IMPORT:
            promise(volume.serial not in simulation.sources, 'not the source')
            promise(not luks.used, 'no import over what has been served')
            luks.data = _with_piece(luks.data, plain, done)
        else:
            promise(disk.volume.id not in simulation.sources, 'not the source')
            copied = _with_piece(plain, luks.data, done)
            simulation.contents[disk.volume.id] = copied
        return progress | {
            'phase': box.Phase.COPYING,
            'bytes_done': done + 1,
            'checkpoint': done + 1,
        }


def _essential(names):
    """Leave out what some of a chain's volumes run, and others do not."""
    return tuple(
        n for n in names if n not in ('replicate', 'insight', 'cache')
    )


def _relay(agent, binding_id):
    """Return the orders under which a box serves a volume, if it does."""
    for volume in agent.wanted.volumes:
        state = agent.outcomes.get(volume.digest, {}).get('state')
        if volume.binding_id == binding_id and state is box.State.SERVING:
            return volume
    return None


def _failing(last):
    return last | {'state': box.State.FAILING, 'reason': 'connection refused'}


def _with_piece(target, source, number):
    return target[:number] + source[number] + target[number + 1 :]


def _new_expiry():
    return model.now() + datetime.timedelta(days=30)
