"""The commands for copies. Each test plays the conductor's part."""

import json

from storm import db


def test_show_and_list(storm, database, mirrored, replicate):
    assert 'replication' not in storm.json('binding show plain')
    assert storm.json('binding copy list plain') == []
    members = replicate(mirrored, 'degraded', ['original'])
    with database.write() as tx:
        db.members.update(
            tx,
            members.second.id,
            backend='b',
            state='rebuilding',
            bytes_left=1,
            bytes_total=4,
        )

    shown = storm.json('binding show plain')
    assert (shown['copies'], shown['copies_in_sync']) == (3, 1)
    assert shown['replication'] == 'degraded'
    assert shown['stale'] == 'its original is failed: it is away'
    assert 'share the back end b' in shown['shared_backend']
    assert {
        each['Volume Name']: (each['Backend'], each['State'], each['Progress'])
        for each in storm.json('binding copy list plain')
    } == {
        'plain': ('a', 'failed', None),
        'plain-first': ('b', 'in-sync', None),
        'plain-second': ('b', 'rebuilding', '75%'),
    }
    assert 'plain-witness' in storm('binding copy list plain --witnesses')


def test_rebuild(storm, conductor, mirrored, replicate):
    copy = replicate(mirrored).first
    command = 'binding copy rebuild plain plain-first --wait'
    assert 'no copy' in storm('binding copy rebuild plain other', status=1)

    def refuse(tx):
        db.members.update(tx, copy.id, rebuild_id=None)
        db.events.note(tx, mirrored, 'storm', 'rebuild-refused', reason='busy')

    conductor(refuse)
    assert 'refused: busy' in storm(command, status=1)

    half = {'state': 'rebuilding', 'bytes_left': 2**20, 'bytes_total': 2**21}
    conductor(lambda tx: db.members.update(tx, copy.id, **half))
    said = storm(command, '--wait-timeout=1', status=1)
    assert 'rebuilding: 50% (1 of 2 MiB)' in said and 'after 1 s' in said

    done = {'state': 'in-sync', 'rebuild_id': None}
    conductor(lambda tx: db.members.update(tx, copy.id, **done))
    storm(command)


def test_replace(storm, conductor, mirrored, replicate):
    witness = replicate(mirrored).witness
    conductor(lambda tx: db.members.delete(tx, witness.id))
    storm('binding copy replace plain plain-witness-id --wait')
    assert 'witness' not in storm('binding copy list plain --witnesses')


def test_choose(storm, conductor, mirrored, replicate):
    replicate(mirrored, 'unproven')
    command = 'binding choose plain plain-first --wait'

    def drop(tx):
        db.replica_sets.update(tx, mirrored.id, choice=None)
        db.events.note(tx, mirrored, 'storm', 'choice-dropped', reason='gone')

    conductor(drop)
    assert 'not carried out: gone' in storm(command, status=1)

    served = {'choice': None, 'health': 'degraded'}
    conductor(lambda tx: db.replica_sets.update(tx, mirrored.id, **served))
    storm(command)
    assert 'it is degraded' in storm(command, status=1)


def test_an_outvoted_copy_is_chosen_only_by_force(
    storm, database, mirrored, replicate
):
    bad = replicate(mirrored, 'unproven').first
    with database.write() as tx:
        db.members.update(tx, bad.id, dissent='outvoted')

    assert [
        each['Volume Name']
        for each in storm.json('binding copy list plain')
        if 'outvoted' in (each['Status Reason'] or '')
    ] == ['plain-first']
    command = 'binding choose plain plain-first'
    assert 'outvoted' in storm(command, status=1)
    storm(command, '--force')
    with database.read() as tx:
        assert db.replica_sets.get(tx, mirrored.id).choice == bad.id


def test_verify(storm, conductor, mirrored, replicate):
    replicate(mirrored, 'degraded', ['second'])

    def finish(**result):
        def act(tx):
            latest = db.verifications.find(tx, binding_id=mirrored.id)
            db.verifications.update(tx, latest.id, state='done', **result)

        conductor(act)

    finish()
    assert storm.json('binding verify plain') == []
    assert "'plain-second' (plain-second-id) is failed" in storm.said
    assert 'No range differs' in storm.said

    ranges = [{'offset': 4096, 'length': 512, 'copies': 'plain-first-id,b'}]
    finish(differences=2, ranges=ranges)
    said = storm('binding verify plain -f json', status=1)
    assert '2 ranges differ, of which the first 1 are listed' in said
    assert json.loads(storm.printed) == [
        {'Offset': 4096, 'Length': 512, 'Copies': 'plain-first,b'}
    ]


def test_removal_says_which_copies_are_current(
    storm, conductor, mirrored, replicate
):
    replicate(mirrored, 'degraded', ['original'])
    command = 'chain remove volume mirror plain --wait'
    assert '--keep-data' in storm(command, status=1)

    def dissolve(tx):
        kept = {'current': ['plain-first-id'], 'stale': ['plain-id']}
        db.events.note(tx, mirrored, 'storm', 'copies-kept', **kept)
        db.members.delete_all(tx, binding_id=mirrored.id)
        db.replica_sets.delete(tx, mirrored.id)
        db.bindings.delete(tx, mirrored.id)

    conductor(dissolve)
    storm(command, '--keep-data')
    assert 'Volume plain-first-id is current' in storm.said
    assert 'Volume plain-id is not known to be current' in storm.said
    assert "is current. Its name is 'plain-first'." in storm.said


def test_a_doubtful_glob_is_pointed_out(storm):
    storm('chain create some --service replicate,only=/{a,,b}/**')
    assert 'braces give no alternatives' in storm.said
