"""The commands for members, snapshots and clones, with no conductor."""

import dataclasses
import io
import locale

import pytest

import harness
from storm import db
from storm import model
from storm.api import microversion
from storm.client import path
from storm.tests import kits


@pytest.fixture
def answer(monkeypatch):
    """Give a function that types a line at a terminal."""

    def type_in(line):
        stdin = io.StringIO(line)
        stdin.isatty = lambda: True
        monkeypatch.setattr('sys.stdin', stdin)

    return type_in


def test_show_has_the_health_the_room_and_the_saving(
    storm, database, scattered
):
    store = dataclasses.replace(
        scattered.binding.store,
        services=('dedup', 'disperse'),
        health=model.StoreHealth.DEGRADED,
        reason='a member\nis away',
        bytes_mapped=2**31,
        bytes_saved=3 * 2**29,
    )
    with database.write() as tx:
        db.bindings.update(tx, scattered.binding.id, store=store)
        db.members.update(tx, scattered.members[1].id, state='failed')
    table = storm('binding show spread')
    assert 'dedup over disperse: degraded: a member\\nis away' in table
    assert '512 MiB of 2 GiB used (25%), 1.5 GiB free' in table
    assert '1.5 GiB saved (75%), of 2 GiB held' in table
    shown = storm.json('binding show spread')
    assert shown['store'] == store.to_dict()
    assert (shown['members'], shown['members_in_sync']) == (3, 2)


def test_a_store_that_is_low_on_room_says_what_helps(
    storm, database, scattered
):
    assert 'for room' not in storm('binding show spread')
    store = dataclasses.replace(scattered.binding.store, bytes_used=7 * 2**28)
    with database.write() as tx:
        db.bindings.update(tx, scattered.binding.id, store=store)
    assert 'for room: fstrim' in storm('binding show spread')


def test_the_path_has_members_and_clones(
    storm, api, database, scattered, monkeypatch
):
    monkeypatch.setenv('COLUMNS', '80')
    monkeypatch.setattr(locale, 'getencoding', lambda: 'UTF-8')
    store = dataclasses.replace(
        scattered.binding.store, health=model.StoreHealth.DEGRADED
    )
    with database.write() as tx:
        db.bindings.update(tx, scattered.binding.id, store=store)
        db.members.update(tx, scattered.members[1].id, lost=True)
    drawn = storm('chain show scatter --path')
    assert 'disperse                                           ! degr' in drawn
    assert drawn.endswith(
        '  └─ volume spread, 1008 MiB                           ✓ online\n'
        '     ├─ original spread on a                           ✓ in sync\n'
        '     ├─ member spread-1 on b                           ✗ lost\n'
        '     ├─ member spread-2 on c                           ✓ in sync\n'
        '     └─ clone trial, 1008 MiB                          ✓ online\n'
    )
    client = api.client()
    chain = client.chains.get(scattered.chain.id)
    one = path.read(client, chain, client.bindings.get(scattered.clone.id))
    assert [each.clone_of for each in one.volumes] == ['spread', None]


def test_members_are_listed_and_replaced(storm, conductor, scattered):
    listed = storm.json('binding member list trial')
    assert [each['Backend'] for each in listed] == ['a', 'b', 'c']
    assert "shares the store of volume 'spread'" in storm.said
    assert storm.json('binding member list idle') == []
    assert 'not dispersed' in storm.said
    assert storm.json('binding copy list spread') == []
    assert 'binding member list' in storm.said

    command = 'binding member replace spread spread --wait --wait-timeout=1'
    moving = {'bytes_to_move': 2**22}
    conductor(
        lambda tx: db.dispersals.update(tx, scattered.binding.id, **moving)
    )
    assert 'moving data: 0% (0 of 4 MiB)' in storm(command, status=1)
    original = scattered.members[0]
    conductor(lambda tx: db.members.update(tx, original.id, stage='aside'))
    storm(command)
    assert 'set aside' in storm('chain show scatter --path')
    assert '!' not in storm.printed


def test_a_scrub_fails_only_for_lost_blocks(storm, conductor, scattered):
    def finish(**result):
        def act(tx):
            latest = db.verifications.find(tx, binding_id=scattered.binding.id)
            db.verifications.update(tx, latest.id, state='done', **result)

        conductor(act)

    finish(differences=3, bytes_total=8192)
    assert storm.json('binding verify trial') == [
        {'Bytes Total': 8192, 'Damaged Blocks': 3, 'Lost Blocks': 0}
    ]
    assert 'Repaired 3 blocks' in storm.said
    finish(lost_blocks=1)
    assert '1 block cannot be read' in storm('binding verify spread', status=1)


def test_snapshots_go_by_name(storm, database, conductor, scattered):
    def settle(**fields):
        def act(tx):
            new = db.snapshots.find(tx, state='creating')
            db.snapshots.update(tx, new.id, **fields)

        conductor(act)

    command = 'snapshot create trial --name monday --wait'
    settle(state='failed', status_reason='the store is full')
    assert 'the store is full' in storm(command, status=1)
    settle(state='ready')
    taken = storm.json(command)
    assert '--volume' in storm('snapshot show monday', status=1)
    assert storm.json('snapshot show monday --volume trial') == taken
    assert 'monday' in storm('snapshot list')
    assert 'monday' not in storm('snapshot list -f csv')


def test_a_snapshot_of_another_volume_is_not_denied(storm, scattered):
    said = storm('snapshot show monday --volume idle', status=1)
    assert "Only volume 'idle' was searched" in said
    said = storm('snapshot rollback monday --volume idle', status=1)
    assert "Only the store of volume 'idle' was searched" in said


def test_a_kept_store_goes_by_its_volumes_name(storm, database, scattered):
    with database.write() as tx:
        kept = {'volume_id': 'kept-id', 'volume_name': 'kept'}
        db.snapshots.update(tx, scattered.snapshot.id, **kept)
    (listed,) = storm.json('snapshot list --volume kept')
    assert listed['ID'] == scattered.snapshot.id
    said = storm('snapshot rollback monday', status=1)
    assert "volume 'kept' is in no chain" in said


def test_the_tree(storm, database, attack, scattered, monkeypatch):
    monkeypatch.setattr(locale, 'getencoding', lambda: 'UTF-8')
    ids = {'monday': scattered.snapshot.id}
    with database.write() as tx:
        for name, parent in ('b', 'monday'), ('c', 'b'), ('\n', 'monday'):
            ids[name] = model.new_id()
            fields = {'id': ids[name], 'name': name, 'parent_id': ids[parent]}
            fields['created_at'] = model.now()
            db.snapshots.add(
                tx, dataclasses.replace(scattered.snapshot, **fields)
            )
        db.bindings.update(
            tx, scattered.binding.id, parent_snapshot_id=ids['\n']
        )
    lines = storm('snapshot list --tree').splitlines()
    assert [line.partition('  ')[0] for line in lines] == [
        "Store of volume 'spread'",
        '',
        '● monday',
        '├─ clone trial',
        '├─● b',
        '│ ● c',
        '● \\n',
        '└─ volume spread',
    ]
    assert lines[5].endswith(ids['c']) and '3 snapshots of' in storm.said


def test_a_rollback_asks_first(storm, api, conductor, scattered, answer):
    def end(**fields):
        over = {'rollback_snapshot_id': None, 'provisioning_status': 'ACTIVE'}
        conductor(
            lambda tx: db.bindings.update(
                tx, scattered.binding.id, **over, **fields
            )
        )

    command = 'snapshot rollback monday --wait'
    for line in '', '\n', 'no\n':
        answer(line)
        said = storm(command, status=1)
        assert 'loses what it holds now' in said and 'Nothing was' in said
    assert not api.hints

    end(rollback_error='it is full')
    assert 'not carried out: it is full' in storm(command, '--yes', status=1)
    end()
    answer('y\n')
    storm(command)
    ordered = storm.json('snapshot rollback monday --volume trial --yes')
    assert ordered['id'] == scattered.clone.id
    assert ordered['rollback_snapshot_id'] == scattered.snapshot.id


def test_an_attached_volume_is_refused_without_a_question(
    storm, database, world, scattered, answer
):
    splice = dataclasses.replace(
        world.splice,
        id=model.new_id(),
        binding_id=scattered.binding.id,
        volume_id=scattered.binding.volume_id,
    )
    with database.write() as tx:
        db.splices.add(tx, splice)
    answer('y\n')
    said = storm('snapshot rollback monday', status=1)
    assert 'detach it first' in said and 'Go on?' not in said


def test_only_a_store_clones_and_rolls_back(storm, attack, scattered):
    for verb in 'clone', 'rollback':
        said = storm(f'snapshot {verb} {attack.clean.id}', status=1)
        assert 'snapshot restore' in said
    made = storm.json('snapshot clone monday --name other')
    assert made['store_binding_id'] == scattered.binding.id
    clones = storm.json('binding list --clones-of trial')
    assert [each['Volume Name'] for each in clones] == ['trial', 'other']


def test_removal_tells_of_snapshots_and_members(
    storm, database, conductor, scattered, answer
):
    command = 'chain remove volume scatter spread'
    said = storm(command, '--destroy-data', status=1)
    assert 'trial' in said and 'also destroys' not in said
    with database.write() as tx:
        db.bindings.delete(tx, scattered.clone.id)
    answer('n\n')
    said = storm(command, '--destroy-data', status=1)
    assert 'also destroys its 1 snapshot' in said and 'Nothing was' in said

    def release(tx):
        binding = scattered.binding
        kept = ['spread-1-id', 'spread-2-id']
        db.events.note(tx, binding, 'storm', 'members-kept', members=kept)
        db.members.delete_all(tx, binding_id=binding.id)
        db.dispersals.delete(tx, binding.id)
        db.bindings.delete(tx, binding.id)

    conductor(release)
    storm(command, '--keep-data', '--wait')
    assert 'delete none' in storm.said
    assert "Kept volume 'spread-2' (spread-2-id)" in storm.said


def test_fewer_members_are_pointed_out(storm, database, scattered):
    command = 'chain set scatter --service encrypt --service disperse'
    storm(f'{command},members=4')
    assert 'fewer' not in storm.said
    storm(command, '--dry-run')
    assert 'With fewer members' in storm.said


def test_the_kit_of_a_clone_in_a_cloud(
    storm, api, database, scattered, tmp_path
):
    api.keys.tenant_owned = True
    with database.write() as tx:
        plain = (model.Service('dedup'), model.Service('disperse'))
        db.chains.update(tx, scattered.chain.id, services=plain)
        db.members.update(tx, scattered.members[0].id, stage='aside')
    storm('binding recovery-kit trial', str(tmp_path))
    cloud = 'openstack() { echo "$*" >&2; echo available; }\n'
    script = cloud + kits.commands(tmp_path, 'as a tenant')
    calls = harness.run('bash', '-ec', script).stderr.splitlines()
    assert [each for each in calls if each.endswith('-id')] == [
        line
        for member in ('spread-1-id', 'spread-2-id')
        for line in (
            f'volume set --property storm_allow_part=true {member}',
            f'volume backup create --force -f value -c id {member}',
            'volume create --type PLAIN_TYPE --size available --property '
            f'storm_raw=true -f value -c id recovery-{member}',
        )
    ]
    reading = kits.commands(tmp_path, 'with storm-relay')
    assert f'version={scattered.clone.id}\n' in reading
    assert scattered.snapshot.id in (tmp_path / 'README.txt').read_text()


def test_a_server_that_speaks_only_1_5(storm, attack, monkeypatch):
    monkeypatch.setattr(microversion, 'VERSIONS', microversion.VERSIONS[:6])
    for command in (
        'binding show idle',
        'snapshot list --long',
        f'snapshot restore {attack.clean.id}',
        f'snapshot delete {attack.older.id}',
        'chain remove volume vault idle --destroy-data',
    ):
        storm(command)
    for command in 'snapshot create attached', 'binding leakage attached':
        assert 'needs version 1.6' in storm(command, status=1)
