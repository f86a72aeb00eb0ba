"""The real API on loopback, behind keystonemiddleware, with no conductor."""

import dataclasses
import datetime
import itertools
import types
import uuid

from cheroot import wsgi
from keystonemiddleware import fixture as keystone_fixture
import pytest
import requests

from storm import client
from storm import db
from storm import model
from storm.api import app
from storm.api import keystone
from storm.api import server
import storm.conf
from storm.drivers import errors
from storm.drivers import volume
from storm.model import errors as model_errors
from storm.model import replication
from storm.model.service_type import Option
from storm.tests import insights

#: Each token's project and roles.
TOKENS = {
    'member': ('ours', ['member', 'reader']),
    'reader': ('ours', ['reader']),
    'nobody': ('ours', ['unrelated']),
    'stranger': ('theirs', ['member', 'reader']),
    'admin': ('operators', ['admin', 'member', 'reader']),
    'cinder': ('services', ['service']),
    'unscoped': (None, []),
}

MEMBERS = {
    'original': 'original',
    'first': 'copy',
    'second': 'copy',
    'witness': 'witness',
}


class Volumes:
    """Project "ours" has every volume NAME, with id NAME-id, but one."""

    def __init__(self):
        #: Sets of ids: those with a snapshot or backup, and those deleted.
        self.copied, self.gone = set(), set()
        #: What ``create`` was asked, by id.
        self.made = {}
        #: What is reading a volume, by id.
        self.reading = {}
        #: The new names of volumes, by id.
        self.renamed = {}
        #: The tags of the snapshots that the tenant has deleted.
        self.lost = set()

    def find(self, project_id, name_or_id, *, plain=False):
        name = name_or_id.removesuffix('-id')[:200]
        if project_id != 'ours' or name == 'missing':
            raise errors.NotFound(f'there is no volume {name_or_id!r}')
        return volume.Volume(
            id=f'{name}-id', name=name, size=2**30, attached=name == 'in-use'
        )

    def names(self, project_id):
        return self.renamed

    def exists(self, project_id, volume_id):
        return volume_id not in self.gone

    def has_copies(self, project_id, volume_id):
        return volume_id in self.copied

    def list_members(self, project_id, original_id):
        return []

    def copy_under_way(self, project_id, volume_id):
        return self.reading.get(volume_id)

    def create(self, project_id, name, size, **options):
        name = name[:200]
        self.made[f'{name}-id'] = {'size': size, **options}
        return volume.Volume(id=f'{name}-id', name=name, size=size)

    def find_snapshot(self, project_id, volume_id, tag):
        return (
            None if tag in self.lost else volume.Snapshot(id=tag, ready=True)
        )

    def restore_snapshot(self, project_id, volume_id, tag, name, caller=None):
        return self.create(project_id, name, 2**30, snapshot=tag)

    def delete(self, project_id, volume_id, caller=None):
        del self.made[volume_id]


class Keys(dict):
    """Holds what was stored. It can fetch any other key too, unless lost."""

    tenant_owned = False
    lost = ()

    def __init__(self):
        #: The volume that each key is for.
        self.volume_ids = {}

    def store(self, project_id, tag, passphrase, caller=None, *, volume_id):
        self._check(project_id, caller)
        self.volume_ids[tag] = volume_id
        self[tag] = passphrase
        return tag

    def fetch(self, project_id, key_ref):
        if key_ref in self.lost:
            raise errors.NotFound(f'there is no key {key_ref}')
        return self.get(key_ref, b'key')

    def delete(self, project_id, key_ref, caller=None):
        self._check(project_id, caller)
        self.pop(key_ref, None)

    def _check(self, project_id, caller):
        if self.tenant_owned and caller.project_id != project_id:
            raise errors.Refused('only its own project can change a key')


class Hints(list):
    def __init__(self):
        #: The lines of each box that answers, by its id.
        self.logs = {}
        #: Likewise its samples, or None for a box that is too old.
        self.samples = {}
        self.gateways = []
        #: What any box answers about leakage, call by call. The last stays.
        self.leakage = [None]
        #: The box, the binding and the id of each such call.
        self.measured = []
        #: What each box that answers has counted, or None if it is too old.
        self.insights = {}

    def wake(self, chain_id):
        self.append(chain_id)

    def get_log(self, middlebox_id, binding_id, lines):
        if middlebox_id not in self.logs:
            raise model_errors.Unavailable('the middle-box does not answer')
        log = self.logs[middlebox_id]
        return [n for n in log if binding_id in (None, n.binding_id)][-lines:]

    def get_samples(self, middlebox_id, binding_id, seconds):
        if middlebox_id not in self.samples:
            raise model_errors.Unavailable('the middle-box does not answer')
        return self.samples[middlebox_id]

    def get_leakage(self, *call):
        self.measured.append(call)
        answer = self.leakage[min(len(self.measured), len(self.leakage)) - 1]
        if isinstance(answer, Exception):
            raise answer
        return answer

    def get_insight(self, middlebox_id, binding_id):
        if middlebox_id not in self.insights:
            raise model_errors.Unavailable('the middle-box does not answer')
        return self.insights[middlebox_id]

    def get_gateways(self):
        return self.gateways


class Images:
    def find_image(self, project_id, name_or_id, caller):
        if name_or_id == 'missing':
            raise errors.NotFound(f'there is no image {name_or_id!r}')
        return f'{name_or_id[:200]}-of-{caller.project_id}'


@dataclasses.dataclass
class API:
    url: str
    keys: Keys
    hints: Hints
    volumes: Volumes

    def call(self, token, method, path, headers=(), **options):
        with requests.Session() as session:
            session.trust_env = False
            return session.request(
                method,
                self.url + path,
                headers={'X-Auth-Token': token, **dict(headers)},
                timeout=120,
                **options,
            )

    def ask(self, token, method, path, headers=(), at='1.7', **body):
        """Call a version, with the other keywords as the body."""
        version = {'OpenStack-API-Version': f'storage-middlebox {at}'}
        headers = {**version, **dict(headers)}
        return self.call(token, method, path, headers, json=body or None)

    def client(self, token='member'):
        return client.Client.from_token(self.url, token)


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv('no_proxy', '*')


@pytest.fixture
def proxy(no_proxy, serve, monkeypatch):
    """Name a web proxy in the environment, and list what it is asked for."""
    asked = []

    def application(environ, start_response):
        asked.append(environ['HTTP_HOST'])
        start_response('502 Bad Gateway', [])
        return []

    url = serve(application)
    for name in ('no_proxy', 'NO_PROXY'):
        monkeypatch.delenv(name, raising=False)
    for name in ('http_proxy', 'all_proxy'):
        monkeypatch.setenv(name, url)
    return asked


@pytest.fixture
def conf():
    made = storm.conf.new()
    made([], default_config_files=[], default_config_dirs=[])
    return made


@pytest.fixture
def serve(monkeypatch):
    """Give a function that serves an application and tells its URL."""
    # A server takes this long to stop.
    monkeypatch.setattr(wsgi.Server, 'expiration_interval', 0.02)
    servers = []

    def start(application, **options):
        servers.append(server.Server(application, '127.0.0.1', 0, **options))
        servers[-1].start()
        return servers[-1].url

    yield start
    for each in servers:
        each.stop()


@pytest.fixture
def parts(database):
    return {
        'database': database,
        'conductor': Hints(),
        'compute': Images(),
        'volumes': Volumes(),
        'keys': Keys(),
    }


@pytest.fixture
def api(conf, parts, serve):
    with keystone_fixture.AuthTokenFixture() as tokens:
        for token, (project, roles) in TOKENS.items():
            tokens.add_token_data(
                token_id=token,
                user_id=token,
                project_id=project,
                role_list=roles,
            )
        url = serve(keystone.KeystoneAuth(app.make_app(conf, **parts), conf))
        yield API(url, parts['keys'], parts['conductor'], parts['volumes'])


@pytest.fixture
def cached(api, database, world):
    """Give "vault" a cache, and its box the counts of ``tests.insights``."""
    services = (*world.chain.services, model.Service('cache'))
    with database.write() as tx:
        db.chains.update(tx, world.chain.id, services=services)
        db.middleboxes.update(tx, world.middlebox.id, services=services)
    api.hints.insights[world.middlebox.id] = insights.REPORT


@pytest.fixture
def world(database):
    """Project "ours" as a conductor would leave it.

    Chain "vault" encrypts the volumes "attached" and "idle", and "spare"
    carries nothing.
    """
    ours = {'project_id': 'ours'}
    active = {**ours, 'provisioning_status': model.ProvisioningStatus.ACTIVE}
    chain = model.Chain(
        name='vault',
        services=(model.Service('encrypt'),),
        gateway_host='gateway-1',
        **active,
    )
    spare = model.Chain(name='spare', **active)
    attached, idle = (
        model.Binding(
            chain_id=chain.id,
            volume_id=f'{name}-id',
            volume_name=name,
            format_state=model.FormatState.FORMATTED,
            key_ref=str(uuid.uuid4()),
            size=2**30,
            connection={'host': '192.0.2.9', 'secret': 'storage-secret'},
            **active,
        )
        for name in ('attached', 'idle')
    )
    within = {
        'chain_id': chain.id,
        'binding_id': attached.id,
        'volume_id': attached.volume_id,
    }
    splice = model.Splice(
        host='compute-1',
        chap_name='account',
        chap_secret='splice-secret',
        portal='192.0.2.1:10000',
        target_iqn='iqn.2030-01.test:attached',
        target_lun=1,
        **within,
        **active,
    )
    middlebox = model.Middlebox(
        chain_id=chain.id, services=chain.services, compute_id='vm', **active
    )
    event, _ = events = [
        model.Event(
            epoch=1,
            sequence=sequence,
            time=model.now(),
            service='relay',
            type=kind,
            severity=model.Severity.INFO,
            details={'initiator': 'iqn.\x1b[2J\x9b'},
            **within,
            **ours,
        )
        for sequence, kind in enumerate(['login', 'logout\x1b[2J'], 1)
    ]
    with database.write() as tx:
        db.chains.add(tx, chain)
        db.chains.add(tx, spare)
        db.bindings.add(tx, attached)
        db.bindings.add(tx, idle)
        db.splices.add(tx, splice)
        db.middleboxes.add(tx, middlebox)
        db.events.record(tx, events)
    return types.SimpleNamespace(
        chain=chain,
        spare=spare,
        attached=attached,
        idle=idle,
        splice=splice,
        middlebox=middlebox,
        event=event,
    )


@pytest.fixture
def attack(database, world):
    """Ransomware on volume "attached", an hour ago. Its writes are held.

    Two snapshots are clean, and one was taken as the incident opened.
    """
    now, hour = model.now(), datetime.timedelta(hours=1)
    of_volume = {
        'project_id': 'ours',
        'chain_id': world.chain.id,
        'binding_id': world.attached.id,
        'volume_id': 'attached-id',
        'volume_name': 'attached',
    }
    incident = model.Incident(
        held=True,
        started_at=now - hour,
        damaged=3,
        evidence={'signals': [{'signal': 'random', 'files': 3}]},
        **of_volume,
    )
    files = [
        model.DamagedFile(path=path, details={'how': 'overwritten'})
        for path in (b'/notes.txt', b'/caf\xe9', b'/\x1b[2J\n')
    ]
    older, clean, tainted = snapshots = [
        model.Snapshot(
            state=model.SnapshotState.READY,
            created_at=now - age * hour,
            ready_at=now - age * hour,
            services=world.chain.services,
            incident_id=None if age else incident.id,
            tainted=not age,
            **of_volume,
        )
        for age in (3, 2, 0)
    ]
    with database.write() as tx:
        db.bindings.update(tx, world.attached.id, created_at=now - 4 * hour)
        db.incidents.open(tx, incident)
        db.incidents.add_files(tx, incident.id, files)
        for snapshot in snapshots:
            db.snapshots.add(tx, snapshot)
    return types.SimpleNamespace(
        id=incident.id, files=files, older=older, clean=clean, tainted=tainted
    )


@pytest.fixture
def replicate(database):
    """Give a function that gives a binding two copies and a witness.

    It returns the members, by the last word of their volumes' names.
    """

    def add(binding, health='healthy', behind=()):
        within = {'project_id': 'ours', 'chain_id': binding.chain_id}
        service = model.Service('replicate', (('copies', '3'),))
        replicas = model.ReplicaSet(
            id=binding.id,
            services=(service,),
            authority=replication.Authority.RECORDS,
            health=model.Health(health),
            **within,
        )
        members = {}
        for word, backend in zip(MEMBERS, 'abca', strict=True):
            name = f'{binding.volume_name}-{word}'.removesuffix('-original')
            state = 'failed' if word in behind else 'in-sync'
            members[word] = model.Member(
                binding_id=binding.id,
                role=model.Role(MEMBERS[word]),
                stage=model.Stage.ACTIVE,
                volume_id=f'{name}-id',
                volume_name=name,
                backend=backend,
                connection={'host': '192.0.2.9', 'secret': 'storage-secret'},
                state=model.MemberState(state),
                status_reason='it is away' if word in behind else None,
                synced_at=model.now(),
                **within,
            )
        with database.write() as tx:
            db.replica_sets.add(tx, replicas)
            for member in members.values():
                db.members.add(tx, member)
        return types.SimpleNamespace(**members)

    return add


@pytest.fixture
def mirrored(database, world):
    """Volume "plain", in a chain "mirror" that stores data as it is."""
    active = {
        'project_id': 'ours',
        'provisioning_status': model.ProvisioningStatus.ACTIVE,
    }
    services = (model.Service('replicate'),)
    chain = model.Chain(name='mirror', services=services, **active)
    binding = model.Binding(
        chain_id=chain.id,
        volume_id='plain-id',
        volume_name='plain',
        format_state=model.FormatState.FORMATTED,
        **active,
    )
    with database.write() as tx:
        db.chains.add(tx, chain)
        return db.bindings.add(tx, binding)


@pytest.fixture
def scattered(database, world):
    """Volume "spread", encrypted and on three members, in chain "scatter".

    Its store has the snapshot "monday", and of that the clone "trial".
    """
    services = (model.Service('encrypt'), model.Service('disperse'))
    active = {
        'project_id': 'ours',
        'provisioning_status': model.ProvisioningStatus.ACTIVE,
    }
    chain = model.Chain(name='scatter', services=services, **active)
    within = {'project_id': 'ours', 'chain_id': chain.id}
    online = {**active, **within, 'operating_status': 'ONLINE'}
    middlebox = model.Middlebox(services=services, compute_id='vm-2', **online)
    store = model.Store(
        services=('disperse',),
        health=model.StoreHealth.HEALTHY,
        bytes_capacity=2**31,
        bytes_used=2**29,
        bytes_mapped=2**29,
    )
    snapshot_id = model.new_id()

    def bound(name, **fields):
        return model.Binding(
            volume_id=f'{name}-id',
            volume_name=name,
            format_state=model.FormatState.FORMATTED,
            key_ref=f'{name}-key',
            size=2**30 - 2**24,
            version_size=2**30,
            store=store,
            parent_snapshot_id=snapshot_id,
            connection={'host': '192.0.2.9', 'secret': 'storage-secret'},
            **online,
            **fields,
        )

    binding = bound('spread')
    clone = bound(
        'trial', store_binding_id=binding.id, source_snapshot_id=snapshot_id
    )
    snapshot = model.Snapshot(
        id=snapshot_id,
        name='monday',
        kind=model.SnapshotKind.STORE,
        manual=True,
        state=model.SnapshotState.READY,
        ready_at=model.now(),
        binding_id=binding.id,
        store_binding_id=binding.id,
        volume_id=binding.volume_id,
        volume_name=binding.volume_name,
        services=services,
        size=2**30,
        key_ref=binding.key_ref,
        **within,
    )
    members = [
        model.Member(
            binding_id=binding.id,
            role=model.Role.MEMBER if number else model.Role.ORIGINAL,
            stage=model.Stage.ACTIVE,
            volume_id=f'{name}-id',
            volume_name=name,
            backend='abc'[number],
            connection={'host': '192.0.2.9', 'secret': 'storage-secret'},
            state=model.MemberState.IN_SYNC,
            synced_at=model.now(),
            **within,
        )
        for number, name in enumerate(['spread', 'spread-1', 'spread-2'])
    ]
    with database.write() as tx:
        db.chains.add(tx, chain)
        db.middleboxes.add(tx, middlebox)
        db.bindings.add(tx, binding)
        db.dispersals.add(tx, model.Dispersal(id=binding.id, **within))
        db.snapshots.add(tx, snapshot)
        db.bindings.add(tx, clone)
        for member in members:
            db.members.add(tx, member)
    return types.SimpleNamespace(
        chain=chain,
        middlebox=middlebox,
        binding=binding,
        members=members,
        snapshot=snapshot,
        clone=clone,
    )


@pytest.fixture
def register(database):
    """Give a function that adds a type whose plugin has declared itself."""

    def add(name, *options, project_id='ours', image=None, **traits):
        plugin = model.Plugin(
            project_id=project_id,
            name=name,
            path=f'/opt/{name}.so',
            image=image,
            declaration=model.Declaration(
                name=name, options=options, **traits
            ),
            provisioning_status=model.ProvisioningStatus.ACTIVE,
        )
        with database.write() as tx:
            return db.plugins.add(tx, plugin)

    return add


@pytest.fixture
def plugins(register):
    """Project "ours" has "meter", which watches, and "cipher"."""
    rate = Option('rate', 'How often.', default='1')
    register('meter', rate, passive=True)
    rounds = Option('rounds', '', choices=('8', '20'), default='20')
    key = Option('key', 'The secret.', required=True)
    register('cipher', key, rounds, transforms=True, passive=True)


@pytest.fixture
def report(database, world):
    """Give a function that stores events of volume "attached" at one go.

    Each is given as its path, or as its details and any other fields.
    """
    numbers = itertools.count(1)

    def make(given):
        details = {'path': given} if isinstance(given, str) else dict(given)
        return dataclasses.replace(
            world.event,
            id=model.new_id(),
            epoch=2,
            sequence=next(numbers),
            service='monitor',
            time=details.pop('time', model.now()),
            type=details.pop('type', 'read'),
            severity=model.Severity(details.pop('severity', 'info')),
            details=details,
        )

    def store(*events, keep=10_000):
        with database.write() as tx:
            db.events.record(tx, [make(each) for each in events], keep)

    return store


@pytest.fixture
def ids(api, conf, database, world, attack, replicate, scattered):
    """Name, for each value in a path, something of project "ours"."""
    key = model.KeptKey(
        project_id='ours', volume_id='idle-id', key_ref='old', spent=True
    )
    conversion = model.Conversion(
        project_id='ours',
        chain_id=world.chain.id,
        binding_id=world.idle.id,
        direction=model.Direction.IMPORT,
        volume_id='idle-id',
        plain_volume_id='plain-id',
        phase=model.Phase.DONE,
        connection={'host': '192.0.2.9', 'secret': 'storage-secret'},
    )
    with database.write() as tx:
        db.kept_keys.add(tx, key)
        db.conversions.add(tx, conversion)
        for project_id in ('ours', 'operators'):
            plugin = model.Plugin(
                project_id=project_id, name='own', path='/a.so'
            )
            db.plugins.add(tx, plugin)
    for middlebox in world.middlebox, scattered.middlebox:
        api.hints.logs[middlebox.id] = []
        api.hints.samples[middlebox.id] = []
    conf.set_override('allowed_destinations', ['127.0.0.1'], 'webhooks')
    webhook = api.client().webhooks.create('hook', 'http://127.0.0.1/')
    return {
        'chain_id': world.spare.id,
        'binding_id': world.idle.id,
        'splice_id': world.splice.id,
        'middlebox_id': world.middlebox.id,
        'event_id': world.event.id,
        'conversion_id': conversion.id,
        'key_id': key.id,
        'webhook_id': webhook['id'],
        'incident_id': attack.id,
        'snapshot_id': attack.tainted.id,
        'project_id': 'ours',
        'volume_id': 'idle-id',
        'name': 'own',
        'member_id': replicate(world.idle).first.id,
        'dispersed_id': scattered.binding.id,
        'clone_id': scattered.clone.id,
        'version_id': scattered.snapshot.id,
        'stalled_id': world.attached.id,
        'survivor_id': replicate(world.attached, 'stalled').first.id,
    }
