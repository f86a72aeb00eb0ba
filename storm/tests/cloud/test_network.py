"""The network driver against Neutron, with faults between its calls."""

import contextlib
import functools
import itertools
import uuid

from neutronclient.common import exceptions as neutron_errors
import pytest

from cloudlab import layout
import storm.conf
from storm.drivers import errors
from storm.drivers.openstack import network

HOST = layout.CONTROLLER.name


def new_driver(**options):
    conf = storm.conf.new()
    conf([], project='storm')
    for name, value in options.items():
        conf.set_override(name, value, 'neutron')
    return network.NeutronDriver(conf)


@pytest.fixture(scope='module')
def driver():
    return new_driver()


@pytest.fixture
def chain_id(driver, admin):
    chain_id = str(uuid.uuid4())
    yield chain_id
    driver.delete_network(chain_id)
    assert traces(admin, chain_id) == []


def traces(admin, chain_id):
    """List the kinds of all that is named after a chain, or its one box."""
    neutron = admin.sdk.network
    return sorted(
        each.resource_key
        for listing in (neutron.networks, neutron.subnets, neutron.ports)
        for each in listing(fields=['id', 'name'])
        if chain_id in each.name
    )


WHOLE = ['network', 'port', 'port', 'port', 'port', 'subnet']


def build(driver, chain_id):
    driver.create_network(chain_id, 'a-project', HOST)
    driver.create_port(chain_id, chain_id)


@contextlib.contextmanager
def meddling(driver, after):
    """Call ``after(method, path)`` when each of a driver's writes is done."""
    send = driver._neutron.do_request

    def do_request(method, path, **options):
        reply = send(method, path, **options)
        if method != 'GET':
            after(method, path)
        return reply

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver._neutron, 'do_request', do_request)
        yield


def lose_reply(*request):
    raise neutron_errors.ConnectionFailed(reason='the reply was lost')


def stumble_through(driver, action):
    """Repeat an action that is cut short after each write that it makes."""
    with meddling(driver, lose_reply):
        for failures in range(30):
            with contextlib.suppress(errors.DriverError):
                action()
                return failures
    raise AssertionError('it makes no progress')


@pytest.mark.thorough
def test_a_crash_after_every_write_makes_one_of_each(driver, admin, chain_id):
    assert stumble_through(driver, lambda: build(driver, chain_id)) >= 6
    assert traces(admin, chain_id) == WHOLE

    found = driver.find_network(chain_id)
    box = driver.find_port(chain_id, chain_id).port
    assert stumble_through(driver, lambda: build(driver, chain_id)) == 0
    assert box.router == found.uplink.address
    uplink = admin.sdk.network.get_port(found.uplink.id)
    assert box.mtu == admin.sdk.network.get_network(uplink.network_id).mtu
    assert not uplink.is_port_security_enabled
    assert admin.sdk.network.get_port(found.egress.id).is_port_security_enabled

    assert stumble_through(driver, lambda: driver.delete_network(chain_id)) > 3
    assert traces(admin, chain_id) == []
    assert driver.find_network(chain_id) is None


@pytest.mark.parametrize('made', range(1, 6))
@pytest.mark.thorough
def test_a_half_made_network_leaves_nothing(driver, chain_id, made):
    """The fixture deletes it, and looks for traces."""
    count = itertools.count(1)

    def crash(method, path):
        if method == 'POST' and 'security' not in path and next(count) == made:
            lose_reply()

    with meddling(driver, crash), pytest.raises(errors.DriverError):
        build(driver, chain_id)
    assert driver.find_port(chain_id, chain_id) is None


@pytest.mark.parametrize('overtaken_at', ['create_port', 'create_network'])
@pytest.mark.thorough
def test_two_conductors_make_one_of_each(
    driver, admin, chain_id, overtaken_at, monkeypatch
):
    """One does it all while the other is between looking and making."""
    slow = new_driver()
    create = getattr(slow._neutron, overtaken_at)
    overtake = functools.cache(lambda: build(driver, chain_id))
    monkeypatch.setattr(
        slow._neutron, overtaken_at, lambda body: overtake() or create(body)
    )
    with pytest.raises(errors.DriverError):
        build(slow, chain_id)
    found = driver.find_network(chain_id)
    build(slow, chain_id)
    assert slow.find_network(chain_id) == found
    assert traces(admin, chain_id) == WHOLE


def test_a_tenants_look_alikes_are_left_alone(driver, bob, chain_id, cleanup):
    neutron, name = bob.sdk.network, f'storm-chain-{chain_id}'
    fake = neutron.create_network(name=name)
    cleanup.callback(neutron.delete_network, fake)
    neutron.set_tags(fake, [name])
    for role in 'ingress', 'box':
        port = neutron.create_port(
            network_id=fake.id,
            name=f'storm-{role}-{chain_id}',
            description=fake.id,
        )
        cleanup.callback(neutron.delete_port, port, ignore_missing=False)

    try:
        assert driver.find_network(chain_id) is None
        assert driver.find_port(chain_id, chain_id) is None
        with pytest.raises(errors.Refused, match='give the ID'):
            build(new_driver(storage_network=name), chain_id)
        driver.delete_port(chain_id, chain_id)
        driver.delete_network(chain_id)
    finally:
        # This fails if a port has gone.
        cleanup.close()


def test_a_failed_binding_is_explained_and_tried_again(driver, chain_id):
    with pytest.raises(errors.DriverError, match='no agent on a host of that'):
        driver.create_network(chain_id, 'a-project', 'nowhere')
    assert driver.find_network(chain_id) is None
    driver.create_network(chain_id, 'a-project', HOST)
    assert driver.find_network(chain_id)


@pytest.mark.parametrize(
    'endpoint',
    # Nothing listens at the first, and the second answers with a 404.
    ['http://127.0.0.1:1', layout.ENDPOINTS['identity']],
)
def test_neutron_being_away_is_an_error(endpoint):
    away = new_driver(endpoint_override=endpoint)
    for call in (
        lambda: away.find_network('c'),
        lambda: away.find_port('c', 'b'),
        lambda: away.delete_port('c', 'b'),
        lambda: away.delete_network('c'),
    ):
        with pytest.raises(errors.DriverError) as failure:
            call()
        assert not isinstance(failure.value, errors.NotFound)
