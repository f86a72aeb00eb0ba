"""The Nova driver and the real SDK, against answers that a lab cannot give."""

import base64
import dataclasses
import http.server
import json
import threading
import urllib.parse

from keystoneauth1 import access
from keystoneauth1 import session
from keystoneauth1.identity import access as access_plugin
import pytest

from storm import conf as configuration
from storm.drivers import compute
from storm.drivers import errors
from storm.drivers import network
from storm.drivers.caller import Caller
from storm.drivers.openstack import compute as nova
from storm.drivers.openstack import images
from storm.model import steering

SPEC = compute.BoxSpec(
    box_id='b',
    chain_id='c',
    project_id='p',
    port=network.BoxPort(
        port=steering.Port(id='port', mac='', address='', prefix_length=24),
        interface='',
    ),
    boot_data=b'boot data',
)
CALLER = Caller(token='tenant', project_id='tenant', user_id='u')
MINE, THEIRS = (f'00000000-0000-0000-0000-00000000000{n}' for n in '12')


def server(status='ACTIVE', task=None, **fields):
    return {
        'id': 'one',
        'status': status,
        'tags': ['storm-box-b'],
        'OS-EXT-STS:task_state': task,
        **fields,
    }


def image(image_id, owner, day=1, **fields):
    return {
        'id': image_id,
        'owner': owner,
        'status': 'active',
        'visibility': 'private',
        'created_at': f'2026-01-0{day}',
        'updated_at': f'2026-01-0{day}',
        **fields,
    }


class Cloud(http.server.HTTPServer):
    """Enough of Nova and Glance. It ignores the filter on a server's tags."""

    def __init__(self):
        super().__init__(('127.0.0.1', 0), Handler)
        self.url = f'http://127.0.0.1:{self.server_port}'
        self.servers, self.unseen, self.posted = [], [], []
        self.images = [image('image', 'operator', 1)]
        #: What appears when a server is created.
        self.newborn = [server('BUILD')]
        self.away = False
        self.refusal = None
        self.while_creating = lambda: None

    def get(self, path, query, version, user):
        visible = [
            each
            for each in self.images
            if user in ('operator', each['owner'])
            or each['visibility'] != 'private'
        ]
        match path.strip('/').split('/'):
            case ['v2.1']:
                return {'version': self._version('v2.1', version='2.100')}
            case [''] | ['v2']:
                return {'versions': [self._version('v2')]}
            case ['v2.1', 'servers', 'detail']:
                assert version == nova.MICROVERSION
                return {'servers': self.servers}
            case ['v2.1', 'servers']:
                return {'servers': self.unseen}
            case ['v2.1', 'flavors', _]:
                return {'flavor': {'id': 'flavor'}}
            case ['v2', 'images', image_id]:
                return next((i for i in visible if i['id'] == image_id), None)
            case ['v2', 'images'] if 'name' in query:
                found = [i for i in visible if query.items() <= i.items()]
                return {'images': found}
            case ['v2', 'images']:
                assert query['status'] == 'active'
                assert query['tag'] == 'storm-middlebox'
                owned = [
                    i for i in self.images if i['owner'] == query['owner']
                ]
                return {'images': owned}

    def _version(self, name, **fields):
        links = [{'rel': 'self', 'href': f'{self.url}/{name}/'}]
        fields |= {'min_version': '2.1'} if fields else {}
        return {'id': name, 'status': 'CURRENT', 'links': links, **fields}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        version = self.headers['X-OpenStack-Nova-API-Version']
        if self.server.away:
            self.send(503, {})
        else:
            user = self.headers['X-Auth-Token']
            found = self.server.get(url.path, query, version, user)
            self.send(200 if found else 404, found or {})

    def do_POST(self):
        cloud = self.server
        body = json.loads(self.rfile.read(int(self.headers['Content-Length'])))
        if cloud.refusal:
            self.send(cloud.refusal, {'fault': {'message': 'no, because'}})
            return
        cloud.posted.append((self.path.removeprefix('/v2.1/servers'), body))
        if 'server' in body:
            cloud.servers += cloud.newborn
            cloud.while_creating()
        self.send(202, {'server': {'id': 'one'}})

    def send(self, status, document):
        self.send_response(status)
        self.send_header('Content-Type', 'application/json')
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def cloud():
    with Cloud() as made:
        threading.Thread(target=made.serve_forever, args=[0.01]).start()
        yield made
        made.shutdown()


@pytest.fixture
def conf():
    made = configuration.new()
    made([])
    return made


@pytest.fixture
def driver(cloud, conf, monkeypatch):
    catalog = [
        {'type': kind, 'endpoints': [{'interface': 'public', 'url': url}]}
        for kind, url in (
            ('compute', f'{cloud.url}/v2.1'),
            ('image', cloud.url),
        )
    ]
    token = {
        'expires_at': '2999-01-01T00:00:00Z',
        'project': {'id': 'operator'},
        'catalog': catalog,
    }

    def log_in(user):
        login = access.create(body={'token': token}, auth_token=user)
        return session.Session(access_plugin.AccessInfoPlugin(login))

    monkeypatch.setattr(nova.session, 'service', lambda _: log_in('operator'))
    monkeypatch.setattr(
        nova.session, 'on_behalf', lambda _, caller: log_in(caller.token)
    )
    monkeypatch.setattr(images, 'CLOCK_TICK', 0)
    return nova.NovaDriver(conf)


def test_what_each_status_means(cloud, driver):
    meanings = {
        'running': 'ACTIVE MIGRATING PASSWORD VERIFY_RESIZE',
        'building': 'BUILD REBOOT HARD_REBOOT REBUILD RESCUE RESIZE '
        'REVERT_RESIZE',
        'stopped': 'SHUTOFF PAUSED SUSPENDED SHELVED SHELVED_OFFLOADED',
        'error': 'ERROR SOFT_DELETED',
        'deleting': 'DELETED',
    }
    for state, statuses in meanings.items():
        for status in statuses.split():
            cloud.servers = [server(status)]
            assert driver.find('b').state == state, status


@pytest.mark.parametrize(
    'servers, state, reason',
    [
        ([server(task='deleting')], 'deleting', None),
        ([server('ERROR', 'deleting')], 'error', 'ERROR'),
        ([server('ERROR', fault={'message': 'No host'})], 'error', 'No host'),
        ([server('SHUTOFF', 'powering-on')], 'building', 'SHUTOFF'),
        ([server('PAUSED', locked=True)], 'building', 'locked'),
        ([server(task='deleting'), server(id='two')], 'running', None),
        ([server(), server(id='two')], 'error', '2 servers'),
    ],
)
def test_what_lies_between_statuses(cloud, driver, servers, state, reason):
    cloud.servers = servers
    found = driver.find('b')
    assert found.state == state
    assert reason in found.reason if reason else found.reason is None
    driver.start('b')
    assert not cloud.posted


def test_doubt_is_never_absence(cloud, driver):
    cloud.away = True
    with pytest.raises(errors.DriverError, match='Nova'):
        driver.find('b')
    cloud.away = False
    assert driver.find('b') is None
    cloud.unseen = [{'id': 'one', 'status': 'UNKNOWN'}]
    with pytest.raises(errors.DriverError, match='cells'):
        driver.find('b')
    cloud.servers = [server('UNKNOWN')]
    with pytest.raises(errors.DriverError, match='UNKNOWN'):
        driver.find('b')


def test_glance_being_away_at_first_is_not_remembered(cloud, driver):
    cloud.away = True
    with pytest.raises(errors.DriverError, match='Glance'):
        driver.create(SPEC)
    cloud.away = False
    driver.create(SPEC)
    assert driver.find('b').state == 'building'


def test_each_way_of_being_stopped_has_its_cure(cloud, driver):
    for status in 'SHUTOFF', 'PAUSED', 'SUSPENDED', 'SHELVED_OFFLOADED':
        cloud.servers = [server(status)]
        driver.start('b')
    actions = [action for _, body in cloud.posted for action in body]
    assert actions == ['os-start', 'unpause', 'resume', 'unshelve']


def test_a_box_is_booted_once_from_the_newest_trusted_image(
    cloud, conf, driver
):
    conf.set_override('image_owners', ['operator', 'builder'], 'nova')
    cloud.images += [image('new', 'builder', 2), image('planted', 'tenant', 3)]
    driver.create(SPEC)
    driver.create(SPEC)
    ((_, body),) = cloud.posted
    booted = body['server']
    assert booted['imageRef'] == 'new' and booted['config_drive']
    assert booted['networks'] == [{'port': 'port'}]
    assert base64.b64decode(booted['user_data']) == SPEC.boot_data


def test_only_a_tenants_image_is_no_image(cloud, driver):
    cloud.images = [image('planted', 'tenant', 3)]
    with pytest.raises(errors.Refused, match='image_owners'):
        driver.create(SPEC)


def test_twins_are_deleted_and_other_boxes_are_not(cloud, driver):
    cloud.servers = [server(id='other', tags=['storm-box-a'])]
    cloud.newborn.append(server('BUILD', id='two'))
    with pytest.raises(errors.DriverError, match='another conductor'):
        driver.create(SPEC)
    deleted = [path for path, body in cloud.posted if 'forceDelete' in body]
    assert deleted == ['/one/action', '/two/action']


@pytest.mark.parametrize('code, lasting', [(403, True), (500, False)])
def test_novas_own_words_are_passed_on(cloud, driver, code, lasting):
    cloud.refusal = code
    with pytest.raises(errors.DriverError, match='Nova: no, because') as error:
        driver.create(SPEC)
    assert isinstance(error.value, errors.Refused) == lasting


def test_a_tenant_finds_only_what_it_may_see(cloud, driver):
    def find(name):
        return driver.find_image('tenant', name, CALLER)

    cloud.images = [image(THEIRS, 'stranger', name='box')]
    for name in THEIRS, 'box', f'../images/{THEIRS}':
        with pytest.raises(errors.NotFound):
            find(name)
    cloud.images[0]['visibility'] = 'shared'
    assert find(THEIRS) == THEIRS
    with pytest.raises(errors.NotFound, match='give the ID'):
        find('box')
    cloud.images[0]['visibility'] = 'public'
    assert find('box') == THEIRS
    cloud.images.append(image(MINE, 'tenant', name='box'))
    assert find('box') == find(MINE) == MINE
    cloud.images.append(image('twin', 'tenant', name='box'))
    with pytest.raises(errors.Refused, match='2 images'):
        find('box')


def test_a_box_boots_a_tenants_image(cloud, driver):
    cloud.images = [image(MINE, 'tenant', kernel_id=None)]
    driver.create(dataclasses.replace(SPEC, image=MINE))
    cloud.images = []
    driver.create(dataclasses.replace(SPEC, image=MINE))
    ((_, body),) = cloud.posted
    assert body['server']['imageRef'] == MINE


@pytest.mark.parametrize(
    'fields, cause',
    [
        ({'status': 'queued'}, 'not active'),
        ({'kernel_id': THEIRS}, 'has kernel_id'),
        ({'block_device_mapping': '[{}]'}, 'has block_device_mapping'),
    ],
)
def test_an_unfit_image_is_neither_found_nor_booted(
    cloud, driver, fields, cause
):
    cloud.images = [image(MINE, 'tenant', **fields)]
    with pytest.raises(errors.Refused, match=cause):
        driver.find_image('tenant', MINE, CALLER)
    with pytest.raises(errors.Refused, match=cause):
        driver.create(dataclasses.replace(SPEC, image=MINE))
    assert not cloud.posted


def test_a_deleted_image_is_named(cloud, driver):
    with pytest.raises(errors.Refused, match=f'{MINE} is gone'):
        driver.create(dataclasses.replace(SPEC, image=MINE))


@pytest.mark.parametrize('edit', [{'updated_at': 'now'}, {'mappings': '[]'}])
def test_a_box_whose_image_was_edited_meanwhile_is_deleted(
    cloud, driver, edit
):
    cloud.images = [image(MINE, 'tenant')]
    cloud.while_creating = lambda: cloud.images[0].update(edit)
    with pytest.raises(errors.DriverError, match=MINE):
        driver.create(dataclasses.replace(SPEC, image=MINE))
    assert 'forceDelete' in cloud.posted[-1][1]
