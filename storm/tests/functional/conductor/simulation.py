"""The real API, database and reconciler, in a world made of fakes.

Time is simulated. Every call that leaves the conductor, and every commit, is
an *effect*, at which a test can kill the conductor or make the call fail.
"""

import base64
import contextlib
import dataclasses
import datetime
import threading

from oslo_context import context as request_context
import webob

from storm import db
from storm import model
from storm.api import app
from storm.api import auth
from storm.conductor import context
from storm.conductor import reconciler
from storm.conductor import sweeper
import storm.conf
from storm.drivers import errors
from storm.drivers import fake
from storm.drivers import loading
from storm.pki import authority
from storm.rpc import box_client
from storm.tests.functional.conductor import agents
from storm.tests.functional.conductor import mirrors
from storm.tests.functional.conductor import vaults
from storm.tests.functional.conductor.agents import Luks
from storm.tests.functional.conductor.promises import promise

PROJECT = auth.STANDALONE_PROJECT
FOREIGN = 'a file system'
#: The fewest seconds from one round to the next.
TICK = 1.0


class Killed(BaseException):
    """kill -9: the conductor has no further effect on anything."""


class _Wire:
    """Makes an effect of each call to an object."""

    def __init__(self, simulation, name, target):
        self._simulation, self._name, self._target = simulation, name, target

    def __getattr__(self, method):
        if not callable(value := getattr(self._target, method)):
            return value

        def call(*args, **options):
            self._simulation.effect(f'{self._name}.{method}')
            return getattr(self._target, method)(*args, **options)

        return call


class _Database:
    """Makes an effect of each commit, on one connection, which is quicker."""

    def __init__(self, simulation):
        self._simulation = simulation
        with simulation.database.write() as tx:
            self._connection = tx.engine.connect()

    def close(self):
        self._connection.close()

    @contextlib.contextmanager
    def read(self):
        with self._connection.begin():
            yield self._connection

    @contextlib.contextmanager
    def write(self):
        with self.read() as tx:
            sqlite = tx.connection.driver_connection
            before = sqlite.total_changes
            yield tx
            # Each of them writes the lease, and many nothing else.
            more = sqlite.total_changes - before > 1
            self._simulation.effect('commit' if more else 'lease')


class _Cinder(fake.FakeVolumes):
    """Pushes a connection to the API, instead of returning it."""

    def __init__(self, simulation):
        super().__init__()
        self._simulation = simulation

    def connect(self, volume_id, binding_id, initiator):
        export = dataclasses.asdict(
            super().connect(volume_id, binding_id, initiator)
        )
        path = f'bindings/{binding_id}/export'
        export['exclusive'] = True
        if self._simulation.call('PUT', path, export=export).status_code > 299:
            raise errors.DriverError('StorM has refused the connection')


class Simulation:
    def __init__(self, directory, database, cloud=False):
        self.conf = storm.conf.new()
        self.conf([], default_config_files=[], default_config_dirs=[])
        self.conf.set_override('bindings', -1, 'quota')
        self.conf.set_override('extra_boxes', -1, 'quota')
        self.conf.set_override('allow_passthrough', True, 'api')
        self.database = database
        self.compute, self.network = fake.FakeCompute(), fake.FakeNetwork()
        self.volumes = _Cinder(self) if cloud else fake.FakeVolumes()
        self.keys = fake.FakeKeys()
        self.keys.tenant_owned = cloud
        self.gateways, self.boxes = agents.Gateways(self), agents.Boxes(self)
        self.stores = mirrors.Stores(self)
        self.vaults = vaults.Vaults(self)
        #: What is on each volume that is not blank.
        self.contents = {}
        #: The volumes whose data the tenant has asked to destroy.
        self.condemned = set()
        #: The volumes whose key the test itself has taken away.
        self.key_lost = set()
        #: What each import is to hold, and the volumes that are being read.
        self.imported, self.sources = {}, set()
        #: Pairs of a volume's id and what was on it.
        self.snapshots = []
        #: The names in each stack that the tenant has asked for.
        self.stacks = set()
        self.now = 1000.0
        self.effects = []
        self.kills = 0
        #: Called with the name of each effect, before it takes place.
        self.hook = None
        #: The names of the calls that fail.
        self.failing = set()
        #: Whether the database has been set back.
        self.restored = False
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
        self._sweeper = sweeper.Sweeper(self.context)
        self._api = app.make_app(
            self.conf,
            database=self.database,
            conductor=self,
            volumes=self.volumes,
            keys=self.keys,
            compute=self.compute,
        )

    def close(self):
        self.context.database.close()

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
        self.kills += 1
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
                if chain.id not in self._reconcilers:
                    self._reconcilers[chain.id] = reconciler.Reconciler(
                        self.context, chain.id, lambda: self.now
                    )
                worker = self._reconcilers[chain.id]
                outcomes.append(worker.run(threading.Event()))
        except Killed:
            self.restart()
            outcomes.append(reconciler.Outcome(delay=0))
        self.boxes.tick()
        self.stores.check()
        self.vaults.check()
        if not self.restored:
            self._check_keys()
            self._check_legs()
        left = [each for each in outcomes if each.delay is not None]
        self.now += max(TICK, min((each.delay for each in left), default=0))
        return all(each.stable for each in left)

    def settle(self):
        for _ in range(300):
            if self.round():
                return
        raise AssertionError(f'nothing settles: {self.all(db.chains)}')

    def run_until(self, condition):
        for _ in range(300):
            if condition():
                return
            self.round()
        raise AssertionError(f'it never happens: {self.all(db.bindings)}')

    def back_up(self):
        """Return a function that restores the database to what it is now."""
        with self.database.read() as tx:
            rows = {
                table: tx.execute(table.select()).mappings().all()
                for table in db.tables.METADATA.sorted_tables
            }

        def restore():
            with self.database.write() as tx:
                for table in reversed(rows):
                    tx.execute(table.delete())
                for table in filter(rows.get, rows):
                    tx.execute(table.insert(), rows[table])
            self.restored = True
            self.restart()

        return restore

    def sweep(self, seconds_from_now):
        later = datetime.timedelta(seconds=seconds_from_now)
        self._sweeper.sweep(model.now() + later)

    def run_for(self, seconds):
        end = self.now + seconds
        while self.now < end:
            self.round()

    def _check_keys(self):
        """Check that whatever may hold data can be opened."""
        with self.context.database.read() as tx:
            bindings = {b.volume_id: b for b in db.bindings.list(tx)}
            kept = db.kept_keys.list(tx)

        def opens(luks, refs):
            stored = (self.keys.passphrases.get((PROJECT, r)) for r in refs)
            return any(key in luks.slots for key in stored)

        for volume_id, luks in [*self.contents.items(), *self.snapshots]:
            used = isinstance(luks, Luks) and luks.used
            if not used or volume_id in self.key_lost:
                continue
            # What a clone leaves behind is the first volume's.
            holders = volume_id, self.vaults.first_of(volume_id)
            refs = [k.key_ref for k in kept if k.volume_id in holders]
            if first := bindings.get(holders[1]):
                refs += first.key_refs
            if binding := bindings.get(volume_id):
                refs += binding.key_refs
                sure = binding.opened and not binding.rollback_snapshot_id
                if sure and luks is self.contents.get(volume_id):
                    promise(opens(luks, [binding.key_ref]), 'key_ref opens')
            promise(opens(luks, refs), 'no key is lost')

    def _check_legs(self):
        claimed = {
            disk.connection.iqn
            for disk in self.volumes.disks.values()
            if disk.claimed_by
        }
        claimed |= {d.connection.iqn for d in self.stores.destroyed.values()}
        for leg in self.gateways.legs():
            promise(leg.target_iqn in claimed, 'a leg ends before its claim')

    # The tenant

    def all(self, table, **filters):
        with self.database.read() as tx:
            return table.list(tx, **filters)

    def get(self, table, record_id):
        return next(iter(self.all(table, id=record_id)), None)

    def header(self, binding_id):
        """Return the key slots in a binding's header backup."""
        with self.database.read() as tx:
            header = db.headers.get(tx, binding_id)
        return header and tuple(extent.data for extent in header.extents)

    def passphrase(self, binding_id):
        key_ref = self.get(db.bindings, binding_id).key_ref
        return self.keys.fetch(PROJECT, key_ref)

    def call(self, method, path, roles=('admin', 'member', 'reader'), **body):
        request = webob.Request.blank(f'/v1/{path}', method=method)
        request.headers['OpenStack-API-Version'] = 'storage-middlebox latest'
        request.environ[auth.CONTEXT] = request_context.RequestContext(
            auth_token='token',
            user_id='admin',
            project_id=PROJECT,
            roles=list(roles),
        )
        if body:
            request.content_type, request.json = 'application/json', body
        response = request.get_response(self._api)
        assert response.status_code < 500, response.text
        return response

    def request(self, method, path, check=True, **body):
        response = self.call(method, path, **body)
        if response.status_code < 300:
            return next(iter(response.json.values()))['id']
        assert not check, response.text
        return None

    def create_chain(
        self, name='chain', services=('encrypt',), mode='active', **options
    ):
        chain = {'name': name, 'mode': mode, 'services': self._stack(services)}
        return self.request('POST', 'chains', chain=chain, **options)

    def change(self, chain, *services, **options):
        body = {'services': self._stack(services)}
        return self.request('PATCH', f'chains/{chain}', chain=body, **options)

    def _stack(self, services):
        parsed = [model.Service.parse(each) for each in services]
        self.stacks.add(tuple(each.name for each in parsed))
        return [each.to_dict() for each in parsed]

    def add_type(self, name, image=None, **traits):
        """Put a plugin in the boxes' images, and register it."""
        path = f'/plugins/{name}.so'
        self.boxes.plugins[path] = {
            'version': 1,
            'name': name,
            'formats': False,
            'transforms': False,
            'passive': True,
            **traits,
        }
        body = {'name': name, 'plugin': path}
        if image:
            self.compute.images[image] = f'id-of-{image}'
            body['image'] = image
        reply = self.call('POST', 'service-types', service_type=body)
        assert reply.status_code < 300, reply.text
        return self.all(db.plugins, name=name)[0].id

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

    def rotate(self, binding, **options):
        path = f'bindings/{binding}/rotate'
        return self.request('POST', path, rotate={}, **options)

    def convert(self, volume, chain=None, **options):
        """Import a volume into a chain, or without one export it."""
        body = {'direction': 'export', 'volume': volume}
        if chain:
            body |= {'direction': 'import', 'chain_id': chain}
        made = self.request('POST', 'conversions', conversion=body, **options)
        if made:
            conversion = self.get(db.conversions, made)
            self.sources.add(volume)
            if chain:
                data = self.contents.get(volume, agents.BLANK)[: agents.PIECES]
                self.imported[conversion.volume_id] = data
        return made

    def cancel(self, conversion_id, **options):
        conversion = self.get(db.conversions, conversion_id)
        if conversion.direction == 'import' and not conversion.finished:
            self.condemned.add(conversion.volume_id)
        path = f'conversions/{conversion_id}'
        return self.request('DELETE', path, **options)

    def snapshot(self, volume):
        self.volumes.copied.add(volume)
        self.snapshots.append(
            (volume, dataclasses.replace(self.contents[volume]))
        )
        return self.snapshots[-1]

    def begin_restore(self, snapshot, volume):
        """Announce a copy as Cinder does, and tell whether it may go on."""
        copy = {
            'project_id': PROJECT,
            'volume_id': volume,
            'source_volume_id': snapshot[0],
            'source': 'snapshot',
        }
        return self.call('POST', 'copies', copy=copy).status_code < 300

    def restore(self, snapshot, volume, check=True):
        """Write a snapshot to a volume, once StorM has let go of that."""

        def released():
            return not any(
                binding.connection
                for binding in self.all(db.bindings, volume_id=volume)
            )

        if not self.begin_restore(snapshot, volume):
            assert not check
            return
        disk = self.volumes.disks[volume]
        disk.busy = 'being restored'
        self.run_until(released)
        self.imported.pop(volume, None)
        self.stores.overwrite(volume)
        self.contents[volume] = dataclasses.replace(snapshot[1])
        for _ in range(2):
            legs = [leg.target_iqn for leg in self.gateways.legs()]
            promise(disk.connection.iqn not in legs, 'no relay is on it')
            self.round()
        disk.busy = None

    def prune(self):
        """Delete every key that the API says nothing needs."""
        for key in self.all(db.kept_keys):
            self.call('DELETE', f'keys/{key.id}')

    def delete_chain(self, chain, **options):
        return self.request('DELETE', f'chains/{chain}', **options)

    def remove_everything(self, disposition):
        for splice in self.all(db.splices):
            self.detach(splice.id)
        if conversions := self.all(db.conversions):
            for conversion in conversions:
                self.cancel(conversion.id)
            self.run_until(lambda: not self.all(db.conversions))
        for binding in self.all(db.bindings):
            self.unbind(binding.id, disposition)
        self.settle()
        for chain in self.all(db.chains):
            self.delete_chain(chain.id)
        self.settle()

    def assert_nothing_left(self):
        for table in db.chains, db.middleboxes, db.bindings, db.splices:
            assert not self.all(table)
        assert not self.all(db.conversions)
        assert not self.all(db.members) and not self.volumes.members()
        assert not self.compute.servers and not self.compute.specs
        assert not self.network.networks and not self.network.ports
        assert not self.gateways.built
        assert not any(d.claimed_by for d in self.volumes.disks.values())
        kept = {(PROJECT, key.key_ref) for key in self.all(db.kept_keys)}
        assert set(self.keys.passphrases) == kept
