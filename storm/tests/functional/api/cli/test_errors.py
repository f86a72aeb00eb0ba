"""Names, waits, and what a user is told to do next."""

import io
import types

from keystoneauth1 import exceptions as keystone_errors
import pytest

from storm import db


@pytest.fixture
def pauses(monkeypatch):
    """At each pause of a wait, the next of these is called."""
    steps = []
    clock = types.SimpleNamespace(
        monotonic=lambda: 0, sleep=lambda seconds: steps.pop(0)()
    )
    monkeypatch.setattr('storm.client.waiting.time', clock)
    return steps


def test_a_wait_tells_each_state_once(storm, database, pauses):
    def become(**fields):
        with database.write() as tx:
            db.chains.update(tx, db.chains.find(tx).id, **fields)

    def interrupt():
        raise KeyboardInterrupt

    pauses += [lambda: become(status_reason='booting\x1b[2J')] * 2 + [
        interrupt
    ]
    said = storm('chain create a --wait', status=130)
    assert said.splitlines()[-3:] == [
        "Waiting: chain 'a' is CREATING",
        r"Waiting: chain 'a' is CREATING: booting\x1b[2J",
        'Only the wait has ended, and the work goes on.',
    ]

    pauses.append(lambda: become(provisioning_status='ACTIVE'))
    shown = storm.json('chain show a --wait --quiet')
    assert shown['provisioning_status'] == 'ACTIVE'
    assert 'Waiting' not in storm.said


def test_deletes_all_start_before_any_is_awaited(
    storm, database, attack, pauses
):
    ids = attack.older.id, attack.tainted.id

    def finish():
        with database.write() as tx:
            for each in ids:
                assert db.snapshots.get(tx, each).state == 'deleting'
                db.snapshots.delete(tx, each)

    pauses.append(finish)
    said = storm('snapshot delete --wait', ids[0], 'x', ids[1], status=1)
    assert "no snapshot 'x'\n" in said and '\n1 of 3 failed.\n' in said
    assert not pauses


def test_an_ambiguous_name_is_refused_with_the_ids(
    storm, api, database, world, monkeypatch
):
    with database.write() as tx:
        db.bindings.update(tx, world.attached.id, volume_name='idle')
    said = storm('chain remove volume vault idle --destroy-data', status=1)
    assert "named 'idle'; give an id: attached-id, idle-id" in said

    other = api.client('stranger').chains.create('vault')
    monkeypatch.setenv('OS_TOKEN', 'admin')
    said = storm('binding list --all-projects --chain vault', status=1)
    assert f'give an id: {world.chain.id}, {other["id"]}' in said
    assert len(storm.json('binding list --project ours --chain vault')) == 2


def test_an_admin_reaches_any_project_by_id(storm, world, monkeypatch):
    monkeypatch.setenv('OS_TOKEN', 'admin')
    assert len(storm.json('splice list --chain', world.chain.id)) == 1
    storm('binding copy list', world.idle.id)
    storm(f'chain remove volume {world.chain.id} idle --keep-data')
    assert storm.json('binding show', world.idle.id)['deleting']


@pytest.mark.parametrize(
    ('token', 'command', 'advice'),
    [
        ('expired', 'chain list', 'Log in again'),
        ('reader', 'chain create a', 'changing takes "member"'),
        ('member', 'chain create a', '"openstack storm quota show"'),
        ('member', 'chain set spare --name vault', 'Choose another name'),
        ('member', 'chain delete vault', 'binding list --chain'),
        ('member', 'chain show x', '"openstack storm chain list"'),
        ('member', 'binding rotate x', '"openstack storm binding list"'),
    ],
)
def test_a_refusal_says_what_to_do(
    storm, conf, world, monkeypatch, token, command, advice
):
    conf.set_override('chains', 2, 'quota')
    monkeypatch.setenv('OS_TOKEN', token)
    assert advice in storm(command, status=1).splitlines()[-1]


def test_a_cloud_without_storm(storm, monkeypatch):
    def look_up(*arguments, **options):
        raise keystone_errors.EndpointNotFound('no such endpoint')

    monkeypatch.setattr(
        'osc_lib.clientmanager.ClientManager.get_endpoint_for_service_type',
        look_up,
    )
    assert 'whether StorM is installed' in storm('chain list', status=1)


def test_a_mistyped_filter_gets_a_hint(storm, report):
    report({'type': 'over-limit'})
    assert (
        storm.json(
            'event list --type read,alrt,over-limit,Over_Limit --service relai'
        )
        == []
    )
    assert storm.said.splitlines()[-3:] == [
        "So far no event has the type 'alrt'. Did you mean 'alert'?",
        "So far no event has the type 'Over_Limit'. "
        "Did you mean 'over-limit'?",
        "So far no event has the service 'relai'. Did you mean 'relay'?",
    ]
    storm('event list --type xyz')
    assert 'The latest have login, ' in storm.said


def test_a_name_that_the_locale_lacks_is_spelt(storm, api, monkeypatch):
    api.client().chains.create('日本')
    stdout = io.TextIOWrapper(io.BytesIO(), 'ascii', write_through=True)
    monkeypatch.setattr('sys.stdout', stdout)
    storm('chain list -f value -c Name')
    assert stdout.buffer.getvalue() == b'\\u65e5\\u672c\n'
