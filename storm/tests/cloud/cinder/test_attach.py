"""Attachments: a bound volume's go through its chain, whoever asks."""

from concurrent import futures
import uuid

import pytest

from cloudlab import layout
import harness
from storm.client import errors
from storm.tests.cloud import users
from storm.tests.cloud.cinder import hosts

HEADER = 16 * harness.MIB
SMALL_GIB = 64 * harness.MIB


def test_a_server_keeps_its_volume(admin, alice, guest, bound_volume):
    """Through an extend, a hard reboot and a live migration."""
    volume = bound_volume
    with guest.attached(volume) as device:
        checksum = guest.write(device, 'a-line-for-no-disk-to-see')
        assert guest.size(device) == SMALL_GIB - HEADER
        first = splice_hosts(admin, volume)

        hosts.act(alice, volume, 'os-extend', new_size=2)
        users.wait_for(
            lambda: guest.size(device) == 2 * SMALL_GIB - HEADER,
            'the guest to see the new size',
        )

        alice.nova.reboot_server(guest.id, 'HARD')
        device = guest.wait_ready().device(volume)
        assert guest.checksum(device) == checksum
        assert guest.size(device) == 2 * SMALL_GIB - HEADER

        source = admin.nova.get_server(guest.id).compute_host
        assert first == [source]
        with guest.load(device) as load:
            guest.live_migrate(admin)
            load.wait_for_writes()
        destination = admin.nova.get_server(guest.id).compute_host
        assert destination != source
        users.wait_for(
            lambda: splice_hosts(admin, volume) == [destination],
            "the source's splice to go",
        )
    users.wait_for(lambda: not splice_hosts(admin, volume), 'no splice')
    stored = users.backing_file(volume).read_bytes()
    assert stored.startswith(b'LUKS') and b'no-disk-to-see' not in stored


def splice_hosts(admin, volume):
    splices = admin.storm.splices.list(volume_id=volume.id, all_projects=True)
    return sorted(splice['host'] for splice in splices)


def test_two_hosts_are_connected_at_once(alice, secret):
    server = str(uuid.uuid4())
    with hosts.Attachment(alice, secret, 'source', server) as source:
        # Nova gives the connector at once for a live migration.
        body = {
            'volume_uuid': secret.id,
            'instance_uuid': server,
            'connector': hosts.connector('destination'),
        }
        made = hosts.call(alice, 'POST', '/attachments', {'attachment': body})
        second = made.json()['attachment']
        try:
            there = second['connection_info']
            assert there['auth_password'] != source.info['auth_password']
            with hosts.session(there) as reads:
                assert reads() and source.holds(0x5A)
                source.close()
                users.wait_for(
                    lambda: len(hosts.open_splices(alice, secret)) == 1,
                    "the source's splice to go",
                )
                assert reads() and not hosts.admits(source.info)
        finally:
            hosts.call(alice, 'DELETE', f'/attachments/{second["id"]}')


@pytest.mark.thorough
def test_connection_info_is_fixed_and_hides_the_target(alice, secret):
    real = hosts.real_connection(secret)
    with hosts.Attachment(alice, secret) as disk:
        assert disk.connect(hosts.connector()) == disk.info
        for private in layout.TARGET_ADDRESS + ':', real['auth_password']:
            assert private not in str(disk.info)
    with hosts.Attachment(alice, secret) as again:
        assert again.info['auth_password'] != disk.info['auth_password']
        assert again.holds(0x5A)
    assert hosts.real_connection(secret) == real


def test_no_connector_grants_a_bypass(admin, alice, secret):
    binding = alice.binding(secret)
    real = hosts.real_connection(secret)
    relay = {'storm_binding': binding['id']}
    with hosts.Attachment(
        alice, secret, f'storm-{binding["id"]}', **relay
    ) as d:
        assert not d.is_direct
    path = f'/volumes/{secret.id}/action'

    def legacy(action, connector):
        return hosts.call(
            admin, 'POST', path, {action: {'connector': connector}}
        )

    for connector in hosts.connector('host1'), 'text':
        answer = legacy('os-initialize_connection', connector)
        assert answer.status_code == 400
        assert 'needs the attachments API' in answer.text
    claimed = legacy('os-initialize_connection', relay)
    assert claimed.json()['connection_info']['data']['outcome'] == 'connected'
    assert 'target' not in claimed.text
    stray = legacy('os-initialize_connection', {'storm_binding': 'another'})
    assert stray.json()['connection_info']['data']['outcome'] == 'refused'

    assert 'still connected' in legacy('os-terminate_connection', relay).text
    for connector in None, hosts.connector(), {'storm_binding': 'another'}:
        assert legacy('os-terminate_connection', connector).ok
    assert hosts.real_connection(secret) == real and hosts.admits(real)


def test_a_refused_attach_leaves_nothing(alice, secret):
    with pytest.raises(hosts.Refused, match='the connector names no host'):
        hosts.Attachment(alice, secret, host='')
    assert 'names no host' in hosts.refusal(alice, secret, 'attach')
    assert all(each['deleting'] for each in hosts.open_splices(alice, secret))


@pytest.mark.thorough
def test_a_forced_detach_closes_the_splice(admin, alice, secret):
    with hosts.Attachment(alice, secret) as disk:
        hosts.act(admin, secret, 'os-force_detach', attachment_id=disk.id)
        assert all(s['deleting'] for s in hosts.open_splices(alice, secret))
        alice.wait_for_volume(secret)
    with hosts.Attachment(alice, secret, 'elsewhere') as again:
        assert again.holds(0x5A) and not hosts.admits(disk.info)


@pytest.mark.thorough
def test_a_reset_state_closes_the_splice(admin, alice, secret):
    with hosts.Attachment(alice, secret):
        hosts.act(
            admin,
            secret,
            'os-reset_status',
            status='available',
            attach_status='detached',
        )
        users.wait_for(
            lambda: not hosts.open_splices(alice, secret), 'a sweep'
        )


@pytest.mark.thorough
def test_a_binding_from_first_to_last(admin, alice, chain, kinds, new_volume):
    """No secret crosses either end, and hosts share it in between."""
    volume = new_volume(kinds.multiattach)
    with hosts.Attachment(alice, volume) as early:
        assert early.is_direct
        with pytest.raises(errors.Conflict, match='attached'):
            alice.bind(chain, volume)
        with hosts.session(early.info) as reads:
            assert reads()
            # Cinder forgets the attachment, and leaves its export.
            hosts.act(
                admin,
                volume,
                'os-reset_status',
                status='available',
                attach_status='detached',
            )
            alice.bind(chain, volume)
            assert not reads(seconds=2)
    assert not hosts.admits(early.info)
    real = hosts.real_connection(volume)
    assert hosts.admits(real)

    with hosts.Attachment(alice, volume, 'one') as first:
        first.write(7)
        with (
            hosts.Attachment(alice, volume, 'one') as neighbour,
            hosts.Attachment(alice, volume, 'two') as other,
        ):
            password = neighbour.info['auth_password']
            assert password == first.info['auth_password']
            assert other.holds(7)
        users.wait_for(
            lambda: splice_hosts(admin, volume) == ['one'], 'one splice'
        )
        assert first.holds(7)

    hosts.act(alice, volume, 'os-extend', new_size=2)
    alice.wait_for_volume(volume)
    assert alice.binding(volume)['size'] == 2 * SMALL_GIB - HEADER

    alice.unbind(volume)
    assert not hosts.admits(real)
    with hosts.Attachment(alice, volume) as late:
        assert late.is_direct and late.size() == 2 * SMALL_GIB
        assert not hosts.admits(real)


@pytest.mark.parametrize('attempt', range(2))
@pytest.mark.thorough
def test_a_bind_racing_an_attach(alice, chain, new_volume, attempt):
    """Either the attach is direct or the bind succeeds, and never both."""
    volume = new_volume()

    def bind():
        try:
            return alice.bind(chain, volume)
        except (errors.Failed, errors.Conflict) as error:
            assert 'attached' in str(error)

    with futures.ThreadPoolExecutor() as pool:
        binding = pool.submit(bind)
        if attempt:
            users.wait_for(lambda: alice.binding(volume), 'the binding')
        with hosts.Attachment(alice, volume) as disk:
            assert disk.is_direct == (binding.result() is None)
            disk.write(1)
    encrypted = users.backing_file(volume).read_bytes().startswith(b'LUKS')
    assert encrypted != disk.is_direct


def configure(user, cleanup, **settings):
    update = user.storm.settings.update
    cleanup.callback(update, default_chain_id=None, require_binding=False)
    update(**settings)


@pytest.mark.thorough
def test_a_default_chain(alice, chain, new_volume, cleanup):
    blank, used, plain = new_volume(), new_volume(), new_volume('plain-small')
    with hosts.Attachment(alice, used) as disk:
        disk.write(3)
    configure(alice, cleanup, default_chain_id=chain['id'])

    with hosts.Attachment(alice, blank) as disk:
        assert not disk.is_direct
    assert alice.binding(blank)['chain_id'] == chain['id']
    with hosts.Attachment(alice, plain) as disk:
        assert disk.is_direct
    with pytest.raises(hosts.Refused, match='binding import'):
        hosts.Attachment(alice, used)
    users.wait_for(lambda: not alice.binding(used), 'the binding to go')
    assert users.backing_file(used).read_bytes().startswith(b'\3' * 65536)


def test_a_required_binding(alice, secret, new_volume, cleanup):
    unbound = new_volume()
    configure(alice, cleanup, require_binding=True)
    with pytest.raises(hosts.Refused, match='requires .* be in a chain'):
        hosts.Attachment(alice, unbound)
    with hosts.Attachment(alice, secret) as disk:
        assert disk.holds(0x5A)
