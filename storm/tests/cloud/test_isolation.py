"""What another project can do through the API, and a box on the network."""

import json
import socket
import struct

import pytest

from cloudlab import layout
import harness
from storm import client
from storm.model import steering
from storm.tests.cloud import box_shell
from storm.tests.cloud import users
from storm.tests.cloud.cinder import hosts


@pytest.fixture(scope='module')
def bound_volume(alice, chain):
    """One for all of these tests, since none of them writes."""
    volume = alice.create_volume()
    try:
        alice.bind(chain, volume)
        yield volume
    finally:
        alice.delete_volume(volume)


def test_another_project_sees_and_changes_nothing(
    alice, bob, chain, bound_volume, cleanup
):
    cleanup.enter_context(hosts.Attachment(alice, bound_volume))
    bobs_volume = bob.create_volume()
    cleanup.callback(bob.delete_volume, bobs_volume)
    binding = alice.binding(bound_volume)
    (box,) = alice.storm.middleboxes.list(chain_id=chain['id'])
    (splice,) = alice.storm.splices.list(binding_id=binding['id'])
    event = users.wait_for(
        lambda: alice.storm.events.list(binding_id=binding['id']), 'an event'
    )[0]
    generation = alice.storm.chains.get(chain['id'])['generation']
    storm = bob.storm
    attempts = [
        (storm.chains.get, chain['id']),
        (storm.chains.delete, chain['id']),
        (lambda: storm.chains.update(chain['id'], name='mine'),),
        (storm.bindings.get, binding['id']),
        (storm.bindings.create, chain['id'], bobs_volume.id),
        (storm.bindings.delete, binding['id'], 'destroy'),
        (storm.bindings.rotate, binding['id']),
        (storm.bindings.rescan, binding['id']),
        (storm.bindings.recovery_kit, binding['id']),
        (storm.conversions.export_volume, bound_volume.id),
        (storm.conversions.import_volume, chain['id'], bobs_volume.id),
        (storm.middleboxes.get, box['id']),
        (storm.splices.get, splice['id']),
        (storm.splices.connection, splice['id']),
        (storm.splices.create, bound_volume.id, 'bobs-host'),
        (storm.splices.delete, splice['id']),
        (storm.events.get, event['id']),
        (storm.settings.get, alice.project_id),
        (
            lambda: storm.settings.update(
                alice.project_id, require_binding=True
            ),
        ),
        (storm.quotas.get, alice.project_id),
        (lambda: storm.chains.list(all_projects=True),),
    ]

    for call, *arguments in attempts:
        with pytest.raises((client.errors.NotFound, client.errors.Forbidden)):
            call(*arguments)

    for kind in 'bindings', 'middleboxes', 'splices', 'events', 'conversions':
        assert getattr(storm, kind).list(chain_id=chain['id']) == []
    assert storm.chains.list(name=chain['name']) == []
    assert alice.storm.chains.get(chain['id'])['generation'] == generation
    payload = f'/secrets/{binding["key_ref"].rpartition("/")[2]}/payload'
    binary = {'Accept': 'application/octet-stream'}
    assert alice.sdk.key_manager.get(payload, headers=binary).ok
    assert bob.sdk.key_manager.get(payload, headers=binary).status_code == 403
    # The box and its network belong to neither of them.
    for user in alice, bob:
        assert not list(user.nova.servers(name='storm-box'))
        assert not list(user.sdk.network.networks(tags='storm'))


class Box(box_shell.Box):
    def python(self, program, *arguments):
        """Run a program as root, as a tenant's code may, with JSON."""
        words = ' '.join(f"'{json.dumps(each)}'" for each in arguments)
        return json.loads(
            self.run(f'python3 - {words} <<"END"\n{program}\nEND')
        )


@pytest.fixture(scope='module')
def box(admin, chain):
    return Box(admin, chain)


#: Dials each address and sends it a datagram. Prints those that answered.
DIAL = """
import json, socket, sys, time
calls = {}
for host, port in json.loads(sys.argv[1]):
    socket.socket(type=socket.SOCK_DGRAM).sendto(b'from a box', (host, port))
    call = calls[f'{host}:{port}'] = socket.socket()
    call.setblocking(False)
    call.connect_ex((host, port))
time.sleep(3)
state = lambda call: call.getsockopt(socket.SOL_TCP, socket.TCP_INFO, 1)[0]
print(json.dumps([name for name, call in calls.items() if state(call) == 1]))
"""


def test_a_box_reaches_no_other_network(
    admin, chain, guest, box, bound_volume, cleanup
):
    listener = cleanup.enter_context(socket.create_server(('', 0)))
    spare = listener.getsockname()[1]
    datagrams = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    datagrams.bind(('', spare))
    datagrams.setblocking(False)
    (ingress,) = admin.sdk.network.ports(name=f'storm-ingress-{chain["id"]}')
    controller = layout.CONTROLLER
    listening = [
        (layout.TARGET_ADDRESS, 3260),
        (controller.storage_address, spare),
        (ingress.fixed_ips[0]['ip_address'], 9443),
        *((controller.address, port) for port in (5000, 3306, 5672, 9797)),
        (controller.address, spare),
        (layout.HOSTS[1].address, 16509),
        (guest.address, layout.SHELL_PORT),
    ]
    for address in listening:
        socket.create_connection(address, harness.wait.PATIENCE).close()
    gateways = [
        (address, port)
        for address in (
            steering.INGRESS_ADDRESS,
            steering.EGRESS_ADDRESS,
            str(steering.CHAIN_SUBNET[1]),
        )
        for port in (3260, spare)
    ]
    leg = leg_of(admin, bound_volume)

    answered = box.python(DIAL, [leg, *listening, *gateways])

    assert answered == ['{}:{}'.format(*leg)]
    with pytest.raises(BlockingIOError):
        datagrams.recv(100)


#: Sends each login on a new connection. Prints each status, or None.
LOG_IN = """
import json, socket, sys
def status(login):
    with socket.create_connection(tuple(json.loads(sys.argv[1])), 60) as call:
        call.sendall(bytes.fromhex(login))
        reply = call.makefile('rb').read(48)
    return reply[36:38].hex() or None
print(json.dumps([status(login) for login in json.loads(sys.argv[2])]))
"""


def login(**keys):
    """Make the first PDU of a login, which comes before any CHAP."""
    keys = {'SessionType': 'Normal', 'AuthMethod': 'CHAP,None'} | keys
    text = ''.join(f'{k}={v}\0' for k, v in keys.items()).encode()
    header = struct.pack('>B3xI6s34x', 0x43, len(text), b'\x80tests')
    return header + text + bytes(-len(text) % 4)


def leg_of(admin, volume):
    """Return where the volume's relay dials the egress."""
    with hosts.Attachment(admin, volume) as attachment:
        port = attachment.info['target_portal'].rpartition(':')[2]
    return steering.EGRESS_ADDRESS, int(port)


def test_a_box_logs_in_to_its_own_volume_only(
    alice, admin, bob, box, bound_volume, cleanup
):
    bobs_volume = bob.create_volume('plain-small')
    cleanup.callback(bob.delete_volume, bobs_volume)
    bobs = cleanup.enter_context(hosts.Attachment(bob, bobs_volume)).info
    own = hosts.real_connection(bound_volume)
    name = admin.storm.volumes.admission(bound_volume.id, alice.project_id)[
        'initiator_name'
    ]
    allowed = login(InitiatorName=name, TargetName=own['target_iqn'])
    forbidden = [
        login(InitiatorName=name, TargetName=bobs['target_iqn']),
        login(InitiatorName=f'{name}x', TargetName=own['target_iqn']),
        login(InitiatorName=name, SessionType='Discovery'),
    ]
    # The two share a portal, and tgt itself would take every one of these.
    assert bobs['target_portal'] == own['target_portal']
    for pdu in forbidden:
        with socket.create_connection((layout.TARGET_ADDRESS, 3260)) as call:
            call.sendall(pdu)
            assert call.makefile('rb').read(48)[36:38] == b'\0\0'

    first, *others = box.python(
        LOG_IN,
        leg_of(admin, bound_volume),
        [pdu.hex() for pdu in (allowed, *forbidden)],
    )

    assert first == '0000'
    # Class 2 is the initiator's fault.
    assert [status[:2] for status in others] == ['02'] * len(forbidden)
