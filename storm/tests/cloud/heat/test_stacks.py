"""The examples, and broken stacks, in the lab's Heat."""

import contextlib

from heatclient import exc
import pytest

from cloudlab import control
from cloudlab import layout
from storm import client
from storm.tests.cloud import guests
from storm.tests.cloud import stores
from storm.tests.cloud import users
from storm.tests.cloud.heat import stacks
from storm.tests.cloud.heat.stacks import succeeds

LAB = {
    'image': 'tiny',
    'flavor': 'tiny',
    'network': 'guests',
    'volume_type': 'chainable-small',
    'volume_size': 1,
}
SECRET = 'Nobody else may read this.'
WRITE = f'yes {SECRET} | head -c 65536 >diary; sync'
COPIES = {'name': 'replicate', 'options': {'copies': 2}}


@pytest.fixture(scope='module')
def heat():
    services = 'heat-api', 'heat-engine'
    idle = [each for each in services if not control.process(each)]
    control.start(*services)
    yield
    control.stop(*idle)


@pytest.fixture
def stack(heat, alice):
    with contextlib.closing(stacks.Stack(alice)) as made:
        yield made


def small_stack(*services, volume_type='chainable-tiny'):
    def resource(kind, **properties):
        return {'type': f'OS::{kind}', 'properties': properties}

    return stacks.template(
        chain=resource('StorM::Chain', services=services, prune_keys=True),
        volume=resource('Cinder::Volume', size=1, volume_type=volume_type),
        binding=resource(
            'StorM::Binding',
            chain={'get_resource': 'chain'},
            volume={'get_resource': 'volume'},
        ),
    )


def shell_in(user, stack, directory):
    """Return a function that runs a script where the user data has mounted."""
    guest = guests.Guest(user, stack.ids()['server']).wait_ready()
    assert stack.output('address') == guest.address
    guest.run(f'grep " {directory} ext4 " /proc/mounts')
    return lambda script: guest.run(f'cd {directory}\n{script}')


def stored(volume_id):
    data = (layout.VOLUMES / f'volume-{volume_id}').read_bytes()
    assert data.startswith(b'LUKS')
    assert SECRET.encode() not in data and b'diary' not in data
    return data


def assert_deleted_whole(user, stack, ids):
    def secrets():
        found = user.sdk.key_manager.secrets()
        return [each for each in found if ids['volume'] in (each.name or '')]

    assert secrets()
    succeeds(stack.delete())
    with pytest.raises(client.errors.NotFound):
        user.storm.chains.get(ids['chain'])
    assert not user.storm.keys.list(volume_id=ids['volume']) and not secrets()
    assert not user.storm.snapshots.list(volume_id=ids['volume'])
    assert not [
        each
        for each in user.cinder.volumes()
        if ids['volume'] in (each.id, each.metadata.get('storm_original'))
    ]


@pytest.fixture
def uncopyable(admin, stack):
    """A volume type with which a chain that replicates goes to ERROR."""
    specs = admin.cinder.find_type('chainable-small').extra_specs
    made = admin.cinder.create_type(
        name=users.unique('heat'),
        extra_specs=specs | {'storm:copy_type': 'missing'},
    )
    yield made.name
    stack.close()
    admin.cinder.delete_type(made)


def test_the_server_example_to_its_deletion_in_error(alice, stack, uncopyable):
    example = stacks.example('server.yaml')
    parameters = LAB | {'volume_type': uncopyable}
    succeeds(stack.create(**example, parameters=parameters))
    ids, run = stack.ids(), shell_in(alice, stack, '/srv')

    def wait_for_event(**query):
        users.wait_for(
            lambda: alice.storm.events.list(volume_id=ids['volume'], **query),
            f'an event with {query}',
        )

    users.wait_for(lambda: stack.output('coverage') == 'full', 'coverage')
    run(WRITE)
    wait_for_event(type='write', path='/diary')
    stored(ids['volume'])

    succeeds(stack.update(parameters={'alert': '/diary,/keys'}))
    assert stack.ids() == ids
    assert run('echo 3 >/proc/sys/vm/drop_caches; head -n 1 diary') == SECRET
    run('echo P.S. >>diary; sync')
    wait_for_event(type='alert', path='/diary')
    succeeds(stack.check())

    chain = example['template']['resources']['chain']['properties']
    encrypt = chain['services'].pop()
    with pytest.raises(exc.HTTPBadRequest, match='would become unreadable'):
        stack.update(**example)
    chain['services'] += [encrypt, COPIES]
    assert 'went to ERROR: cannot make a copy' in stack.update(**example)
    shown = alice.storm.chains.get(ids['chain'])
    assert shown['provisioning_status'] == 'ERROR'

    assert alice.storm.snapshots.list(volume_id=ids['volume'])
    assert_deleted_whole(alice, stack, ids)


@pytest.mark.thorough
def test_the_database_example(alice, stack):
    example = stacks.example('database.yaml')
    succeeds(stack.create(**example, parameters=LAB))
    ids, run = stack.ids(), shell_in(alice, stack, '/var/lib/mysql')

    def copies():
        """Return what each holds, once all are in sync."""
        users.wait_for(
            lambda: stack.output('replication') == 'healthy', 'three copies'
        )
        members = alice.storm.replication.members(ids['binding'])
        return [
            stored(each['volume_id'])
            for each in members
            if each['role'] != 'witness'
        ]

    run(f'{WRITE}; mount -o remount,ro $PWD')
    before = copies()
    assert len(before) == 3 and len(set(before)) == 1
    assert alice.storm.bindings.insight(ids['binding'])['cache']['held_bytes']

    succeeds(stack.update(parameters={'rebuild_rate': '1G', 'volume_size': 2}))
    assert stack.ids() == ids
    running = alice.storm.chains.get(ids['chain'])['running_services']
    assert running[-1]['options']['rebuild-rate'] == ['1G']
    run('mount -o remount,rw $PWD; cp diary diary2; mount -o remount,ro $PWD')
    (after,) = set(copies())
    assert len(after) == 2 * len(before[0]) and not after.startswith(before[0])

    # Another server finds the data, and formats nothing.
    succeeds(stack.update(**replacing_the_server(example)))
    assert stack.ids()['server'] != ids['server']
    assert (
        shell_in(alice, stack, '/var/lib/mysql')('head -n 1 diary2') == SECRET
    )

    assert_deleted_whole(alice, stack, ids)


def wait_for_members(user, ids, count):
    def in_sync():
        members = user.storm.dispersal.members(ids['binding'])
        states = [each['state'] for each in members]
        return states == ['in-sync'] * count and members

    return users.wait_for(in_sync, f'{count} members in sync')


def test_a_store_gains_a_member_and_goes_with_its_stack(alice, stack):
    def request(members):
        disperse = {'name': 'disperse', 'options': {'members': members}}
        services = *users.STORE[:-1], disperse
        return small_stack(*services, volume_type=users.STORE_TYPE)

    succeeds(stack.create(**request(3)))
    ids = stack.ids()
    volume = alice.cinder.get_volume(ids['volume'])
    stores.write(alice, volume, 1)
    succeeds(stack.update(**request(4)))
    assert stack.ids() == ids
    wait_for_members(alice, ids, 4)
    assert stores.holds(alice, volume, 1)
    assert_deleted_whole(alice, stack, ids)


@pytest.mark.thorough
def test_the_archive_example(alice, stack):
    example = stacks.example('archive.yaml')
    parameters = LAB | {'volume_type': users.STORE_TYPE, 'size': '128M'}
    succeeds(stack.create(**example, parameters=parameters))
    ids, run = stack.ids(), shell_in(alice, stack, '/srv')
    run(f'head -c 1048576 /dev/urandom >noise; cp noise twin; {WRITE}')
    users.wait_for(
        lambda: (stack.output('store')['bytes_saved'] or 0) >= 1 << 20,
        'the twin to count as saved',
    )
    for member in wait_for_members(alice, ids, 4):
        file = layout.VOLUMES / f'volume-{member["volume_id"]}'
        assert SECRET.encode() not in file.read_bytes()

    succeeds(stack.update(parameters={'members': 3, 'size': '256M'}))
    assert stack.ids() == ids
    wait_for_members(alice, ids, 3)
    assert alice.storm.bindings.get(ids['binding'])['size'] == 256 << 20
    run('echo 3 >/proc/sys/vm/drop_caches; cmp noise twin')
    assert run('head -n 1 diary') == SECRET
    with pytest.raises(exc.HTTPBadRequest, match='options.size'):
        stack.update(parameters={'size': '128M'})

    snapshots = alice.storm.snapshots
    snapshot = snapshots.create(ids['binding'], 'monday')
    snapshots.wait(snapshot['id'], layout.PATIENCE)
    assert 'also holds the snapshot monday' in stack.delete()
    snapshots.delete(snapshot['id'])
    assert_deleted_whole(alice, stack, ids)


def replacing_the_server(example):
    server = example['template']['resources']['server']['properties']
    server['user_data']['str_replace']['template'] += '# Another.\n'
    return example


@pytest.mark.thorough
@pytest.mark.parametrize('policy', ['Snapshot', 'Retain'])
def test_data_that_is_to_stay_is_read_by_the_next_stack(
    alice, stack, cleanup, policy
):
    example = stacks.example('server.yaml')
    succeeds(stack.create(**example, parameters=LAB))
    volume = alice.cinder.get_volume(stack.ids()['volume'])
    keepers = [volume]
    cleanup.callback(delete_keys, alice, keepers)
    cleanup.callback(alice.delete_volume, volume)
    cleanup.callback(stack.close)
    shell_in(alice, stack, '/srv')(WRITE)
    succeeds(stack.update(parameters={'volume_deletion_policy': policy}))
    succeeds(stack.delete())

    if policy == 'Snapshot':
        assert not users.backing_file(volume).exists()
        (backup,) = alice.cinder.backups(volume_id=volume.id)
        cleanup.callback(delete_backup, alice, backup)
        volume = alice.create_volume(backup_id=backup.id)
        keepers.append(volume)
        cleanup.callback(alice.delete_volume, volume)
        cleanup.callback(stack.close)
    example['template']['resources']['volume'] = {
        'type': 'OS::Cinder::Volume',
        'external_id': volume.id,
    }
    succeeds(stack.create(**example, parameters=LAB))
    assert shell_in(alice, stack, '/srv')('head -n 1 diary') == SECRET
    succeeds(stack.delete())
    stored(volume.id)
    assert any(k['needed'] for k in alice.storm.keys.list(volume_id=volume.id))


def delete_backup(user, backup):
    user.cinder.delete_backup(backup)
    users.wait_for(
        lambda: not user.cinder.find_backup(backup.id), 'the backup to go'
    )


def delete_keys(user, volumes):
    for volume in volumes:
        for key in user.storm.keys.list(volume_id=volume.id):
            user.storm.keys.delete(key['id'])


@pytest.mark.thorough
def test_a_failure_of_the_volume_does_not_cost_its_data(alice, stack):
    sized = small_stack(*users.ENCRYPT)
    volume = sized['template']['resources']['volume']
    volume['deletion_policy'] = 'Snapshot'
    volume['properties']['size'] = 2
    succeeds(stack.create(**sized))
    ids = stack.ids()

    stack.mark_unhealthy('volume')
    with pytest.raises(exc.HTTPBadRequest, match='a blank volume'):
        stack.update(**sized)
    succeeds(stack.check())

    volume['properties']['size'] = 1
    assert 'Shrinking' in stack.update(**sized)
    assert 'with no backup' in stack.delete()
    stored(ids['volume'])
    alice.unbind(alice.cinder.get_volume(ids['volume']))
    assert_deleted_whole(alice, stack, ids)


def test_a_stack_is_deleted_with_its_chain_gone(alice, stack):
    stack.begin(**small_stack(*users.ENCRYPT))
    chain_id = users.wait_for(lambda: stack.ids().get('chain'), 'the chain')
    alice.delete_chain(alice.storm.chains.get(chain_id))
    assert stack.wait('CREATE').startswith('CREATE_FAILED')
    succeeds(stack.delete())


@pytest.mark.thorough
def test_a_stack_is_deleted_with_its_chain_and_binding_gone(alice, stack):
    succeeds(stack.create(**small_stack(*users.ENCRYPT)))
    ids = stack.ids()
    alice.delete_chain(alice.storm.chains.get(ids['chain']))
    assert 'could not be found' in stack.check()
    assert_deleted_whole(alice, stack, ids)


def test_a_mistake_is_refused_with_its_place(stack):
    wrong = {'name': 'encrypt', 'options': {'discard': 3}}
    place = r'resources\.chain\.properties\.services\[0\]\.options\.discard'
    with pytest.raises(exc.HTTPBadRequest, match=place):
        stack.begin(**small_stack(wrong))
