"""An incident's way from the box to the tenant, and a decision's way back."""

import dataclasses
import datetime

import pytest

from storm import db
from storm import model
from storm.conductor import retention
from storm.db import incident_log
from storm.tests.functional.conductor import faults
from storm.tests.functional.conductor import guarded


@pytest.fixture
def volume(sim, monkeypatch):
    return guarded.Guarded(sim, monkeypatch)


def paths(volume, incident):
    return [file['path'] for file in volume.files(incident)]


def test_an_incident_is_stored_once_wherever_the_conductor_dies(sim, volume):
    (clean,) = volume.stored()
    with faults.killed_everywhere(sim) as taken:
        attack = volume.attack()
        volume.work(30)
    assert {'RecordIncident', 'FetchFiles', 'BeginSnapshot'} <= taken
    assert [each.id for each in sim.all(db.incidents)] == [attack]
    incident = volume.incident(attack)
    assert (incident['state'], incident['held']) == ('open', True)
    assert (incident['damaged'], incident['listed']) == (5, 5)
    assert incident['evidence'] == {'signals': list(guarded.EVIDENCE)}
    assert incident['clean_snapshot_id'] == clean
    assert paths(volume, attack) == ['/0', '/1', '/2', '/3', '/4']
    (taken_then,) = volume.snapshots(incident_id=attack)
    assert (taken_then.state, taken_then.clean) == ('ready', False)
    assert volume.stored() == [clean, taken_then.id]


def test_release_and_dismissal_reach_the_box(sim, volume):
    attack = volume.attack(files=1)
    volume.work()
    assert attack in sim.get(db.bindings, volume.binding).status_reason
    volume.decide(attack, 'release')
    assert sim.get(db.bindings, volume.binding).status_reason is None
    assert (volume.monitor.incident, volume.monitor.held) == (attack, False)
    assert not volume.incident(attack)['held']

    volume.monitor.files += [guarded.damaged(f'/more{n}') for n in range(4)]
    sim.boxes.tick()
    volume.decide(attack, 'dismiss')
    assert volume.monitor.incident is None
    assert len(paths(volume, attack)) == 5

    again = volume.attack()
    volume.work()
    assert volume.monitor.held and volume.incident(again)['held']
    volume.decide(again, 'dismiss')
    assert not (volume.monitor.held or volume.incident(again)['held'])
    faults.assert_active(sim)


def test_a_hold_and_its_evidence_outlive_the_box(sim, volume):
    attack = volume.attack(files=3)
    volume.work()
    before, first = volume.incident(attack), volume.monitor
    sim.compute.servers.clear()
    sim.run_until(lambda: volume.monitor not in (None, first))
    volume.work()
    assert (volume.monitor.incident, volume.monitor.held) == (attack, True)
    assert volume.incident(attack) == before

    volume.decide(attack, 'release')
    volume.monitor.files = [guarded.damaged('/2'), guarded.damaged('/new')]
    volume.monitor.started_ms = guarded.milliseconds(model.now())
    volume.work()
    assert paths(volume, attack) == ['/0', '/1', '/2', '/new']
    after = volume.incident(attack)
    assert after['damaged'] == 4
    for field in 'evidence', 'started_at', 'clean_snapshot_id':
        assert after[field] == before[field]


def test_a_release_while_the_box_is_away_ends_the_hold(sim, volume):
    attack = volume.attack()
    volume.work()
    sim.boxes.reboot()
    volume.decide(attack, 'release')
    sim.settle()
    assert not (volume.monitor.held or volume.incident(attack)['held'])


def test_a_restored_database_learns_the_incident_again(sim, volume):
    restore = sim.back_up()
    attack = volume.attack()
    volume.work()
    restore()
    volume.work()
    assert volume.monitor.held and volume.incident(attack)['held']
    assert len(paths(volume, attack)) == 5


def test_an_incident_is_shown_though_its_files_cannot_be_had(sim, volume):
    sim.failing.add('boxes.incident')
    attack = volume.attack()
    volume.work()
    incident = volume.incident(attack)
    assert (incident['damaged'], incident['evidence']) == (5, None)
    faults.assert_active(sim)
    volume.decide(attack, 'release')
    assert not volume.monitor.held
    sim.failing.clear()
    sim.run_until(lambda: volume.incident(attack)['listed'] == 5)


def test_odd_names_are_stored_without_loss(volume):
    attack = volume.attack()
    volume.monitor.files = [
        guarded.damaged('/caf\ufffd', path_hex='2f636166e9'),
        guarded.damaged('/caf\ufffd', path_hex='2f636166e8'),
        guarded.damaged('/a', new_path='/\ud800', filesystem='one'),
        guarded.damaged('/a', filesystem='two'),
    ]
    volume.work()
    files = volume.files(attack)
    assert [file['path_hex'] for file in files[:2]] == [
        '2f636166e9',
        '2f636166e8',
    ]
    assert [file['filesystem'] for file in files[2:]] == ['one', 'two']


def test_what_a_box_can_have_stored_is_bounded(sim, volume, monkeypatch):
    monkeypatch.setattr(incident_log, 'KEPT_PER_BINDING', 5)
    monkeypatch.setattr(incident_log, 'BYTES_PER_INCIDENT', 10)
    (clean,) = volume.stored()
    attacks = []
    for _ in range(10):
        attacks.append(volume.attack())
        volume.work()
    kept = sim.all(db.incidents)
    assert [each.id for each in kept] == [attacks[0], *attacks[-4:]]
    assert {(each.damaged, each.listed) for each in kept} == {(5, 2)}
    assert len(volume.stored()) == 1 + 2 * retention.MOST_TAINTED
    assert clean in volume.stored()


def test_a_box_cannot_speak_for_the_incident_of_another(sim, volume):
    theirs = model.Incident(
        project_id='theirs',
        chain_id='c',
        binding_id='b',
        volume_id='v',
        started_at=model.now(),
    )
    with sim.database.write() as tx:
        db.incidents.open(tx, theirs)
    volume.attack()
    volume.monitor.incident = theirs.id
    volume.work()
    assert sim.all(db.incidents) == [theirs]


def test_only_incidents_that_are_over_expire(sim, volume):
    def expire():
        with sim.database.write() as tx:
            db.incidents.expire(tx, model.now() + datetime.timedelta(days=1))
        return [each.id for each in sim.all(db.incidents)]

    dismissed = volume.attack()
    volume.work()
    volume.decide(dismissed, 'dismiss')
    standing = volume.attack()
    volume.work()
    assert expire() == [standing]
    volume.leave('keep')
    assert expire() == [standing]
    sim.volumes.snapshots.clear()
    volume.later(hours=2)
    assert expire() == []


@pytest.mark.parametrize(
    'fate',
    ['bound', 'destroy', pytest.param('keep', marks=pytest.mark.thorough)],
)
def test_a_restore_opens_with_the_key_of_its_day(either, monkeypatch, fate):
    sim, volume = either, guarded.Guarded(either, monkeypatch)
    (clean,) = volume.stored()
    content = dataclasses.replace(sim.contents[volume.volume])
    sim.rotate(volume.binding)
    sim.settle()
    attack = volume.attack()
    volume.work()
    if fate != 'bound':
        volume.leave(fate)
        assert not volume.incident(attack)['held']
    sim.prune()

    answer = sim.call('POST', f'incidents/{attack}/restore', restore={})
    made = answer.json['restore']['binding']
    assert sim.volumes.restored[made['volume_id']] == clean
    sim.contents[made['volume_id']] = content
    sim.settle()
    faults.assert_serves(sim, made['id'], 'monitor', 'encrypt')
    slots = sim.contents[made['volume_id']].slots
    assert tuple(slots) == (sim.passphrase(made['id']),)
    assert not sim.boxes.monitor(made['id']).held
    assert fate != 'bound' or volume.monitor.held
