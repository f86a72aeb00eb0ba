"""Each mishap is found by storm-status orphans, and cured as that says."""

import contextlib

import pytest

from cloudlab import layout
import harness
from storm import db
from storm import model
import storm.conf
from storm.drivers import loading
from storm.tests.cloud import users
from storm.tests.cloud.operator.conftest import CONFIG

pytestmark = pytest.mark.thorough

ON_HOST2 = ('on-host', 'host2')


def lose_record(database, binding):
    """Do as restoring an older database would."""
    with database.write() as tx:
        db.chains.bump(tx, binding['chain_id'])
        db.bindings.delete(tx, binding['id'])


def test_a_claim_without_a_record(
    alice, bound_volume, database, status, cure, guest
):
    volume, binding = bound_volume, alice.binding(bound_volume)
    refusal = harness.run(
        'storm-manage', 'claim', 'release', volume.id, check=False
    )
    assert 'is in a chain' in refusal.stderr
    lose_record(database, binding)

    finding = status('orphans').about(volume.id)['Unknown claims']
    assert binding['id'] in finding['text']
    assert 'is released' in cure(finding)

    assert 'Nothing holds' in cure(finding)
    with guest.attached(volume) as device:
        assert guest.run(f'head -c 4 {device}') == 'LUKS'


def test_copies_without_a_record_are_released_as_stale(
    alice, chain, new_volume, database, status, cure, cleanup
):
    cleanup.callback(alice.change, chain, users.ENCRYPT)
    replicate = {'name': 'replicate', 'options': {'copies': ['2']}}
    alice.change(chain, [*users.ENCRYPT, replicate])
    volume = new_volume('chainable-tiny')
    binding = alice.bind(chain, volume)
    with database.read() as tx:
        members = db.members.list(tx, binding_id=binding['id'])
    ids = {each.volume_id for each in members}
    for each in map(alice.cinder.get_volume, ids - {volume.id}):
        cleanup.callback(alice.delete_volume, each)
    lose_record(database, binding)

    findings = [
        f for f in status('orphans').findings if volume.id in f['text']
    ]
    assert len(findings) == len(ids) == 4
    for finding in findings:
        assert 'marked as stale' in cure(finding)

    report, service = status('removal'), users.User('storm').storm
    for volume_id in ids:
        assert report.about(volume_id).keys() == {'Stale volumes'}
        assert service.volumes.admission(volume_id, alice.project_id)['stale']


def test_a_network_and_an_attachment_without_a_record(
    alice, new_volume, status, cure, cleanup
):
    conf, lost = storm.conf.new(), model.new_id()
    conf([], default_config_files=[CONFIG])
    drivers, volume = loading.load(conf), new_volume('plain-small')
    cleanup.callback(drivers.network.delete_network, lost)
    drivers.network.create_network(lost, alice.project_id, 'host1')
    cleanup.callback(drivers.volume.detach_plain, volume.id, lost)
    drivers.volume.attach_plain(volume.id, lost, 'iqn.2026-01.test:lost')

    def found():
        findings = status('orphans').findings
        return [
            f for f in findings if lost in f['text'] or volume.id in f['text']
        ]

    findings = found()
    assert len(findings) == 5
    for finding in findings:
        cure(finding)

    assert not found()
    alice.wait_for_volume(volume)


def test_a_volume_that_cinder_has_lost(alice, chain, database, status, cure):
    ours = {'project_id': alice.project_id, 'chain_id': chain['id']}
    binding = model.Binding(
        **ours,
        volume_id=model.new_id(),
        format_state=model.FormatState.FORMATTED,
    )
    splice = model.Splice(
        **ours,
        binding_id=binding.id,
        volume_id=binding.volume_id,
        host='dead',
        chap_name='name',
        chap_secret='secret',
    )
    with database.write() as tx:
        db.bindings.add(tx, binding)
        db.splices.add(tx, splice)

    report = status('orphans')
    cure(report.about(splice.id)['Lost volumes'])
    cure(report.about(binding.volume_id)['Lost volumes'])

    alice.storm.bindings.wait_deleted(binding.id, layout.PATIENCE)


def test_a_key_that_barbican_has_lost(alice, bound_volume, status, cure):
    key_ref = alice.binding(bound_volume)['key_ref']
    alice.unbind(bound_volume)
    alice.sdk.key_manager.delete(f'/secrets/{key_ref}').raise_for_status()

    finding = status('orphans').about(key_ref)['Lost keys']
    with pytest.raises(harness.CommandFailed, match='--abandon-data'):
        cure(finding)
    cure({'remedy': finding['remedy'] + ' --abandon-data'})

    assert not alice.storm.keys.list(volume_id=bound_volume.id)


def test_a_project_that_keystone_has_lost(admin, project, status, cure):
    admin.storm.settings.update(project.id, require_binding=True)
    forget = 'storm-manage', 'project', 'forget', project.id
    assert 'still has' in harness.run(*forget, check=False).stderr
    admin.sdk.identity.delete_project(project)

    findings = status('orphans').findings
    (finding,) = (f for f in findings if f['project_id'] == project.id)
    cure(finding)

    assert not admin.storm.settings.get(project.id)['require_binding']


@contextlib.contextmanager
def second_agent(directory):
    (directory / 'agent.conf').write_text(
        '[steering]\nhost = host2\nintegration_bridge = br-int\n'
        f'state_dir = {directory}\n'
    )
    command = [
        *(*ON_HOST2, 'storm-steering-agent', '--config-file', CONFIG),
        *('--config-file', directory / 'agent.conf'),
    ]
    with harness.Process(command, directory / 'agent.log'):
        yield


def test_a_gateway_host_that_is_gone(
    admin,
    chain,
    bound_volume,
    guest,
    database,
    status,
    cure,
    cleanup,
    tmp_path,
):
    def move(host):
        with database.write() as tx:
            db.chains.bump(tx, chain['id'], gateway_host=host)

    def namespaces():
        listed = harness.run(*ON_HOST2, 'ip', 'netns', 'list').stdout
        return [word for word in listed.split() if chain['id'] in word]

    def bound_to(host):
        ports = admin.sdk.network.ports(device_id=chain['id'])
        return {port.binding_host_id for port in ports} == {host}

    @cleanup.callback
    def return_of_the_host():
        with second_agent(tmp_path):
            users.wait_for(lambda: not namespaces(), 'its gateways to go')
        harness.run(*ON_HOST2, 'ovs-vsctl', 'del-br', 'br-storm')

    device = cleanup.enter_context(guest.attached(bound_volume))
    cleanup.callback(move, 'host1')
    with second_agent(tmp_path):
        move('host2')
        users.wait_for(lambda: bound_to('host2') and namespaces(), 'the move')
        written = guest.write(device, 'before')
    # Unplugged, or its switch would keep a guest of its own from the heir.
    listed = harness.run(*ON_HOST2, 'ovs-vsctl', 'list-ports', 'br-int').stdout
    for port in listed.split():
        if port.endswith(chain['id'].replace('-', '')[:12]):
            harness.run(*ON_HOST2, 'ovs-vsctl', 'del-port', port)

    cure(status('orphans', timeout=30).about('host2')['Silent gateways'])

    assert guest.checksum(device) == written
    assert guest.write(device, 'after') == guest.checksum(device)
    users.wait_for(lambda: bound_to('host1'), 'the ports to follow')
