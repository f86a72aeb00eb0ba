"""What a tenant can do about an incident that the conductor has recorded."""

import pytest

from storm import db
from storm import model
from storm.client import errors


@pytest.fixture
def storm(api):
    return api.client()


def refusal(call, *args, **options):
    with pytest.raises(errors.ClientError) as caught:
        call(*args, **options)
    return caught.value.code.removeprefix('storm.'), str(caught.value)


def noted(storm):
    return [each['type'] for each in storm.events.list(service='storm')]


def lose_binding(database, world):
    """Leave what the conductor does of a volume that left with its data."""
    key = model.KeptKey(
        project_id='ours',
        volume_id='attached-id',
        key_ref=world.attached.key_ref,
        chain_id=world.chain.id,
    )
    with database.write() as tx:
        db.splices.delete(tx, world.splice.id)
        db.bindings.delete(tx, world.attached.id)
        db.kept_keys.keep(tx, key)


def test_an_incident_names_the_last_clean_snapshot(storm, attack):
    (incident,) = storm.incidents.list(volume_id='attached-id', state='open')
    assert incident == storm.incidents.get(attack.id)
    assert incident['clean_snapshot_id'] == attack.clean.id
    assert (incident['held'], incident['listed']) == (True, 3)
    assert storm.incidents.list(state='dismissed') == []
    listed = storm.snapshots.list(volume_id='attached-id')
    assert [each['clean'] for each in listed] == [True, True, False]


def test_damaged_files_come_in_pages_and_without_loss(api, conf, attack):
    conf.set_override('max_limit', 2, 'api')
    page = api.ask('reader', 'GET', f'/v1/incidents/{attack.id}/files').json()
    assert len(page['files']) == 2
    files = api.client('reader').incidents.files(attack.id)
    assert [(each['path'], each['path_hex']) for each in files] == [
        ('/notes.txt', None),
        ('/caf\ufffd', '2f636166e9'),
        ('/\x1b[2J\n', None),
    ]


@pytest.mark.parametrize('query', ['marker=-1', 'marker=' + '9' * 30, 'x=1'])
def test_a_bad_page_of_files_is_refused(api, attack, query):
    path = f'/v1/incidents/{attack.id}/files?{query}'
    assert api.ask('reader', 'GET', path).status_code == 400


def test_a_decision_is_recorded_once_and_never_undone(api, storm, attack):
    incidents = storm.incidents
    for decide, state in [
        (incidents.release, 'released'),
        (incidents.release, 'released'),
        (incidents.dismiss, 'dismissed'),
        (incidents.release, 'dismissed'),
    ]:
        answer = decide(attack.id)
        assert (answer['state'], answer['decided_by']) == (state, 'member')
    assert noted(storm) == ['incident-released', 'incident-dismissed']
    assert api.hints
    # Only the box can say that writes flow.
    with pytest.raises(errors.Timeout, match='holding writes'):
        incidents.wait_released(attack.id, timeout=0)


@pytest.fixture
def strict(conf, tmp_path):
    """Keep releasing to the admin. This must come before ``api``."""
    policy = tmp_path / 'policy.yaml'
    policy.write_text('"storm:incident:release": "role:admin"\n')
    config = tmp_path / 'storm.conf'
    config.write_text(f'[oslo_policy]\npolicy_file = {policy}\n')
    conf([], default_config_files=[str(config)])


def test_one_rule_keeps_a_member_from_ending_a_hold(strict, api, attack):
    incidents = api.client().incidents
    assert refusal(incidents.release, attack.id)[0] == 'forbidden'
    assert refusal(incidents.dismiss, attack.id)[0] == 'forbidden'
    assert incidents.restore(attack.id)['binding']
    assert api.client('admin').incidents.release(attack.id)['decided_by']


def test_restore_binds_a_new_volume_and_leaves_the_damaged_one(
    api, storm, world, attack
):
    before = storm.bindings.get(world.attached.id)
    restore = storm.incidents.restore(attack.id)
    binding = restore['binding']
    assert restore['snapshot']['id'] == attack.clean.id
    assert (
        api.volumes.made[binding['volume_id']]['snapshot'] == attack.clean.id
    )
    assert binding['volume_name'] == 'attached-restored'
    assert (binding['chain_id'], binding['adopt']) == (world.chain.id, True)
    (key,) = storm.keys.list(volume_id=binding['volume_id'])
    assert key['key_ref'] == world.attached.key_ref
    assert list(api.keys) == [binding['other_key_ref']]
    assert storm.bindings.get(world.attached.id) == before
    incident = storm.incidents.get(attack.id)
    assert (incident['state'], incident['held']) == ('open', True)
    assert incident['restored_volume_id'] == binding['volume_id']
    assert noted(storm) == ['incident-restored']


@pytest.mark.parametrize('cinder_first', [False, True])
def test_restore_agrees_with_cinder_on_one_binding(
    api, storm, attack, monkeypatch, cinder_first
):
    def announce():
        copy = {
            'project_id': 'ours',
            'volume_id': 'new-id',
            'source_volume_id': 'attached-id',
            'source': 'snapshot',
        }
        assert api.ask('cinder', 'POST', '/v1/copies', copy=copy).ok

    def restore_and_announce(*args):
        announce()
        return restore_snapshot(*args)

    restore_snapshot = api.volumes.restore_snapshot
    if cinder_first:
        monkeypatch.setattr(
            api.volumes, 'restore_snapshot', restore_and_announce
        )
    made = storm.incidents.restore(attack.id, name='new')['binding']
    if not cinder_first:
        announce()
    (binding,) = storm.bindings.list(volume_id='new-id')
    assert (binding['id'], binding['reopening']) == (made['id'], False)
    spare = {key['key_ref'] for key in storm.keys.list() if key['spent']}
    assert set(api.keys) == {binding['other_key_ref'], *spare}


def test_restore_passes_over_a_snapshot_that_is_gone(api, storm, attack):
    api.volumes.lost.add(attack.clean.id)
    used = storm.incidents.restore(attack.id)['snapshot']
    assert used['id'] == attack.older.id

    api.volumes.lost.add(attack.older.id)
    code, words = refusal(storm.incidents.restore, attack.id)
    assert code == 'incident.no_clean_snapshot'
    assert 'gone from the volume service' in words


def test_a_tainted_snapshot_is_restored_only_if_chosen(
    api, database, storm, attack
):
    with database.write() as tx:
        db.snapshots.delete(tx, attack.older.id)
        db.snapshots.delete(tx, attack.clean.id)
    assert storm.incidents.get(attack.id)['clean_snapshot_id'] is None
    code, words = refusal(storm.incidents.restore, attack.id)
    assert code == 'incident.no_clean_snapshot'
    assert 'before the damage began' in words and '--snapshot' in words
    assert not api.volumes.made
    restore = storm.incidents.restore(attack.id, snapshot_id=attack.tainted.id)
    assert restore['snapshot']['clean'] is False


def test_a_snapshot_is_restored_with_no_incident(
    api, database, storm, world, attack
):
    with database.write() as tx:
        db.incidents.delete(tx, attack.id)
    binding = storm.snapshots.restore(attack.older.id)['binding']
    made = api.volumes.made[binding['volume_id']]
    assert made['snapshot'] == attack.older.id
    assert (binding['chain_id'], binding['adopt']) == (world.chain.id, True)
    (key,) = storm.keys.list(volume_id=binding['volume_id'])
    assert key['key_ref'] == world.attached.key_ref
    assert noted(storm) == ['snapshot-restored']
    storm.snapshots.delete(attack.older.id)
    assert refusal(storm.snapshots.restore, attack.older.id)[0] == 'not_ready'


def test_a_refused_restore_makes_nothing(api, conf, storm, world, attack):
    def refused(**choices):
        return refusal(storm.incidents.restore, attack.id, **choices)

    code, words = refused(chain_id=world.spare.id)
    assert code == 'chain.data_unreadable' and '--service encrypt' in words
    theirs = api.client('stranger').chains.create('x', [{'name': 'encrypt'}])
    assert refused(chain_id=theirs['id'])[0] == 'not_found'
    assert refused(snapshot_id=model.new_id())[0] == 'not_found'
    storm.snapshots.delete(attack.older.id)
    assert refused(snapshot_id=attack.older.id)[0] == 'not_ready'
    assert refused(name='\n')[0] == 'invalid'
    conf.set_override('bindings', 2, 'quota')
    assert refused()[0] == 'limit_reached'
    assert not (api.volumes.made or api.keys)


def test_a_volume_that_left_is_restored_into_another_chain(
    database, storm, world, attack
):
    lose_binding(database, world)
    other = storm.chains.create('other', [{'name': 'encrypt'}])['id']
    binding = storm.incidents.restore(attack.id, chain_id=other)['binding']
    assert binding['chain_id'] == other
    (key,) = storm.keys.list(volume_id=binding['volume_id'])
    assert key['key_ref'] == world.attached.key_ref

    storm.incidents.dismiss(attack.id)
    assert {each['state'] for each in storm.snapshots.list()} == {'deleting'}


def test_the_last_clean_snapshot_stays_until_the_dismissal(storm, attack):
    for _ in 'open', 'released':
        code, _ = refusal(storm.snapshots.delete, attack.clean.id)
        assert code == 'snapshot.needed'
        storm.incidents.release(attack.id)
    assert storm.quotas.get()['snapshots']['used'] == 3
    storm.incidents.dismiss(attack.id)
    assert storm.snapshots.delete(attack.clean.id)['state'] == 'deleting'
    assert storm.quotas.get()['snapshots']['used'] == 2


def test_version_1_2_has_none_of_this(api, world, attack):
    def ask(method, path, **body):
        return api.ask('admin', method, f'/v1/{path}', at='1.2', **body)

    assert ask('GET', 'incidents').status_code == 404
    assert ask('GET', 'snapshots').status_code == 404
    assert 'coverage' not in ask('GET', f'bindings/{world.idle.id}').text
    quotas = 'projects/ours/quotas'
    assert 'snapshots' not in ask('GET', quotas).text
    assert ask('PUT', quotas, quotas={'snapshots': 1}).status_code == 400
