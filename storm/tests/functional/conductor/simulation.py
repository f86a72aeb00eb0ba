"""The real API, database and reconciler, in a world made of fakes.

Time is simulated. Every call that leaves the conductor, and every commit, is
an *effect*, at which a test can kill the conductor or make the call fail.
The fake box asserts the promises about data as it works.
"""

import base64
import contextlib
import dataclasses
import threading

import webob

from storm import db
from storm import model
from storm.api import app
from storm.api import auth
from storm.conductor import context
from storm.conductor import reconciler
import storm.conf
from storm.drivers import compute
from storm.drivers import errors
from storm.drivers import fake
from storm.drivers import loading
from storm.model import steering
from storm.pki import authority
from storm.rpc import box
from storm.rpc import box_client

PROJECT = auth.STANDALONE_PROJECT
FOREIGN = 'a file system'


class Killed(BaseException):
    """kill -9: the conductor has no further effect on anything."""


class Broken(BaseException):
    """A promise was broken. The conductor cannot catch this."""


def promise(condition, what):
    if not condition:
        raise Broken(what)


@dataclasses.dataclass
class Luks:
    key: bytes
    #: Whether it has been served, and so may hold a tenant's data.
    used: bool = False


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


class Boxes:
    """Box agents whose relays finish their tasks at the next tick."""

    def __init__(self, simulation):
        self._simulation = simulation
        self._wanted = {}
        self._outcomes = {}
        self.silent = False
        self.storage_away = False
        #: Whether the conductor has had no cause to give up on the box.
        self.prompt = True
        self.formats = 0

    def volumes(self):
        live = {s.id for s in self._simulation.compute.servers.values()}
        return [
            volume
            for server, wanted in self._wanted.items()
            if server in live
            for volume in wanted.volumes
        ]

    def status(self, endpoint):
        server = self._server(endpoint)
        wanted = self._wanted.get(server, box.Wanted())
        statuses = []
        for volume in wanted.volumes:
            pending = box.State.PENDING, None
            state, reason = self._outcomes.get(volume, pending)
            statuses.append(
                box.VolumeStatus(
                    binding_id=volume.binding_id,
                    digest=volume.digest,
                    state=state,
                    reason=reason,
                    lacks_key=volume.lacks_key,
                    size=1 << 20 if state is box.State.SERVING else None,
                )
            )
        return box.Status(
            generation=wanted.generation, volumes=tuple(statuses)
        )

    def load(self, endpoint, wanted):
        server = self._server(endpoint)
        last = self._wanted.get(server, box.Wanted())
        promise(wanted.generation > last.generation, 'generations grow')
        held = {(v.binding_id, v.key_ref): v.key for v in last.volumes}
        volumes = tuple(
            dataclasses.replace(
                v, key=v.key or held.get((v.binding_id, v.key_ref))
            )
            for v in wanted.volumes
        )
        staying = {volume.binding_id for volume in volumes}
        for volume in last.volumes:
            if volume.binding_id not in staying and self.prompt:
                promise(self._has_leg(volume), 'a relay can flush as it stops')
        self._wanted[server] = dataclasses.replace(wanted, volumes=volumes)
        self._outcomes = {
            v: self._outcomes[v] for v in self.volumes() if v in self._outcomes
        }
        return self.status(endpoint)

    def tick(self):
        final = box.State.DONE, box.State.REFUSED
        for volume in self.volumes():
            state, _ = self._outcomes.get(volume, (None, None))
            if not volume.lacks_key and state not in final:
                self._outcomes[volume] = self._run(volume)

    def _server(self, endpoint):
        server = self._simulation.compute.find(endpoint.box_id)
        routed = any(
            hop.id == endpoint.box_id
            for chain in self._simulation.gateways.built.values()
            for hop in chain.hops
        )
        running = server and server.state is compute.State.RUNNING
        if self.silent or not (running and routed):
            raise box_client.BoxError('the middle-box does not answer')
        return server.id

    def _has_leg(self, volume):
        return any(
            leg.binding_id == volume.binding_id
            for chain in self._simulation.gateways.built.values()
            for leg in chain.legs
        )

    def _run(self, volume):
        simulation = self._simulation
        if self.storage_away or not self._has_leg(volume):
            return box.State.FAILING, 'connection refused'
        disk = simulation.volumes.disks[volume.serial]
        promise(disk.claimed_by == volume.binding_id, 'only claimed volumes')
        content = simulation.contents.get(volume.serial)
        if not volume.services:
            return box.State.SERVING, None
        key = bytes.fromhex(volume.key)
        opens = isinstance(content, Luks) and content.key == key
        if volume.task is box.Task.SERVE:
            promise(opens, 'what is served has been formatted')
            content.used = True
            return box.State.SERVING, None
        if volume.task is box.Task.FORMAT and content is None:
            promise(key in simulation.keys.passphrases.values(), 'key stored')
            self.formats += 1
            simulation.contents[volume.serial] = Luks(key)
        elif volume.task is box.Task.ERASE and (opens or content is None):
            promise(volume.serial in simulation.condemned, 'erase is asked')
            simulation.contents.pop(volume.serial, None)
        elif not opens:
            blank = volume.task is box.Task.FORMAT
            return box.State.REFUSED, 'not blank' if blank else 'wrong key'
        return box.State.DONE, None


class _Wire:
    """Makes an effect of each call to an object."""

    def __init__(self, simulation, name, target):
        self._simulation, self._name, self._target = simulation, name, target

    def __getattr__(self, method):
        if not callable(value := getattr(self._target, method)):
            return value

        def call(*args):
            self._simulation.effect(f'{self._name}.{method}')
            return getattr(self._target, method)(*args)

        return call


class _Database:
    def __init__(self, simulation):
        self._simulation = simulation
        self.read = simulation.database.read

    @contextlib.contextmanager
    def write(self):
        with self._simulation.database.write() as tx:
            yield tx
            self._simulation.effect('commit')


class Simulation:
    def __init__(self, directory, database):
        self.conf = storm.conf.new()
        self.conf([], default_config_files=[], default_config_dirs=[])
        self.database = database
        self.compute, self.network = fake.FakeCompute(), fake.FakeNetwork()
        self.volumes, self.keys = fake.FakeVolumes(), fake.FakeKeys()
        self.gateways, self.boxes = Gateways(self), Boxes(self)
        #: What is on each volume that is not blank.
        self.contents = {}
        #: The volumes whose data the tenant has asked to destroy.
        self.condemned = set()
        #: The volumes whose key the test itself has taken away.
        self.key_lost = set()
        self.now = 1000.0
        self.effects = []
        #: Called with the name of each effect, before it takes place.
        self.hook = None
        #: The names of the calls that fail.
        self.failing = set()
        self._dead = False
        self._reconcilers = {}
        self.context = context.Context(
            conf=self.conf,
            database=_Database(self),
            drivers=loading.Drivers(
                compute=_Wire(self, 'compute', self.compute),
                network=_Wire(self, 'network', self.network),
                volume=_Wire(self, 'volume', self.volumes),
                keys=_Wire(self, 'keys', self.keys),
            ),
            authority=authority.Authority(directory / 'pki'),
            gateways=_Wire(self, 'gateways', self.gateways),
            boxes=_Wire(self, 'boxes', self.boxes),
        )
        api = app.make_app(
            self.conf,
            database=self.database,
            conductor=self,
            volumes=self.volumes,
            keys=self.keys,
        )
        self._api = auth.TokenAuth(api, 'token')

    # The conductor

    def wake(self, chain_id):
        pass

    def effect(self, name):
        if self._dead:
            raise Killed
        self.effects.append(name)
        if self.hook:
            self.hook(name)
        if name in self.failing:
            kind = (
                box_client.BoxError if 'boxes' in name else errors.DriverError
            )
            raise kind(f'{name} is broken')

    def kill(self):
        self._dead = True
        raise Killed

    def restart(self):
        self._dead = False
        self._reconcilers.clear()
        with self.database.write() as tx:
            db.leases.release_all(tx, self.conf.conductor.name)

    def round(self):
        """Give each chain a pass, and tell whether all is stable."""
        outcomes = []
        try:
            for chain in self.all(db.chains):
                worker = self._reconcilers.setdefault(
                    chain.id,
                    reconciler.Reconciler(
                        self.context, chain.id, lambda: self.now
                    ),
                )
                outcomes.append(worker.run(threading.Event()))
        except Killed:
            self.restart()
            outcomes.append(reconciler.Outcome(delay=0))
        self.boxes.tick()
        self._check_keys()
        left = [each for each in outcomes if each.delay is not None]
        self.now += max(0.01, min((each.delay for each in left), default=0))
        return all(each.stable for each in left)

    def settle(self):
        for _ in range(300):
            if self.round():
                return
        raise AssertionError(f'nothing settles: {self.all(db.chains)}')

    def run_for(self, seconds):
        end = self.now + seconds
        while self.now < end:
            self.round()

    def _check_keys(self):
        held = [*self.all(db.bindings), *self.all(db.kept_keys)]
        for volume_id, content in self.contents.items():
            if volume_id in self.key_lost:
                continue
            if isinstance(content, Luks) and content.used:
                known = [
                    self.keys.passphrases.get((PROJECT, record.key_ref))
                    for record in held
                    if record.volume_id == volume_id
                ]
                promise(content.key in known, 'no key is lost')

    # The tenant

    def all(self, table, **filters):
        with self.database.read() as tx:
            return table.list(tx, **filters)

    def get(self, table, record_id):
        return next(iter(self.all(table, id=record_id)), None)

    def request(self, method, path, check=True, **body):
        request = webob.Request.blank(
            f'/v1/{path}', method=method, headers={'X-Auth-Token': 'token'}
        )
        if body:
            request.content_type, request.json = 'application/json', body
        response = request.get_response(self._api)
        if response.status_code < 300:
            return next(iter(response.json.values()))['id']
        assert not check and response.status_code < 500, response.text
        return None

    def create_chain(self, name='chain', services=('encrypt',), **options):
        chain = {'name': name, 'services': [{'name': s} for s in services]}
        return self.request('POST', 'chains', chain=chain, **options)

    def add_disk(self, content=None):
        disk = self.volumes.add(PROJECT, model.new_id())
        if content:
            self.contents[disk.volume.id] = content
        return disk.volume.id

    def bind(self, chain, volume, adopt=False, passphrase=None, **options):
        binding = {'chain_id': chain, 'volume': volume, 'adopt': adopt}
        if passphrase:
            binding['passphrase'] = base64.b64encode(passphrase).decode()
        return self.request('POST', 'bindings', binding=binding, **options)

    def unbind(self, binding, disposition=None, **options):
        if disposition == 'destroy':
            self.condemned.add(self.get(db.bindings, binding).volume_id)
        query = f'?disposition={disposition}' if disposition else ''
        return self.request('DELETE', f'bindings/{binding}{query}', **options)

    def attach(self, volume, host='host', address=None, **options):
        splice = {
            'volume_id': volume,
            'host': host,
            'initiator_address': address,
        }
        return self.request('POST', 'splices', splice=splice, **options)

    def detach(self, splice, **options):
        return self.request('DELETE', f'splices/{splice}', **options)

    def delete_chain(self, chain, **options):
        return self.request('DELETE', f'chains/{chain}', **options)

    def remove_everything(self, disposition):
        for splice in self.all(db.splices):
            self.detach(splice.id)
        for binding in self.all(db.bindings):
            self.unbind(binding.id, disposition)
        self.settle()
        for chain in self.all(db.chains):
            self.delete_chain(chain.id)
        self.settle()

    def assert_nothing_left(self):
        for table in db.chains, db.middleboxes, db.bindings, db.splices:
            assert not self.all(table)
        assert not self.compute.servers and not self.compute.specs
        assert not self.network.networks and not self.network.ports
        assert not self.gateways.built
        assert not any(d.claimed_by for d in self.volumes.disks.values())
        kept = {(PROJECT, key.key_ref) for key in self.all(db.kept_keys)}
        assert set(self.keys.passphrases) == kept
