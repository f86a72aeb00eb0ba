"""A volume's copies: made, changed, replaced, grown and compared."""

import dataclasses
import itertools

import pytest

from storm import db
from storm.model import replication
from storm.rpc import box
from storm.tests.functional.conductor import faults
from storm.tests.functional.conductor import guarded
from storm.tests.functional.conductor import replicated

THREE = 'replicate,copies=3'


def test_killed_while_copies_are_made_apart_and_deleted(sim, replicate):
    volume = replicate('encrypt', THREE, start=False)
    sim.run_until(sim.boxes.volumes)
    with faults.killed_everywhere(sim) as taken:
        sim.settle()
    assert {'MakeMember', 'ChooseOriginal', 'RecordChoice'} <= taken
    volume.attach()
    volume.assert_healthy(3)
    places = {e.id: e.backend for e in (volume.original, *volume.copies)}
    assert sorted(places.values()) == ['a', 'b', 'c']
    assert {e.beside: e.backend for e in volume.witnesses} == places
    assert replication.sharing(volume.members()) is None
    volume.detach()
    with faults.killed_everywhere(sim):
        volume.leave('keep')
        sim.settle()
    assert list(sim.volumes.disks) == [volume.volume]
    assert not sim.all(db.stale_volumes)
    sim.remove_everything(None)
    sim.assert_nothing_left()


def test_copies_share_a_back_end_until_one_is_replaced(sim, replicate):
    sim.volumes.backends = ['a', 'b']
    volume = replicate(THREE)
    sim.volumes.backends = ['a', 'b', 'c']
    volume.heal()
    assert 'share the back end a' in replication.sharing(volume.members())
    assert volume.order('replace', *volume.members(role='copy', backend='a'))
    volume.assert_healthy(3)
    assert sorted(each.backend for each in volume.witnesses) == ['a', 'b', 'c']
    assert replication.sharing(volume.members()) is None


@pytest.mark.thorough
def test_a_volume_can_leave_after_a_kill_anywhere(sim, replicate):
    chain = sim.create_chain(services=('replicate',))
    sim.settle()
    for number in itertools.count():
        binding = sim.bind(chain, volume := sim.add_disk())
        killed = faults.at_effect(sim, number, sim.kill)
        while not (sim.round() or killed):
            pass
        sim.hook = None
        sim.unbind(binding, 'keep')
        sim.settle()
        assert not (sim.all(db.bindings) or sim.volumes.members())
        assert list(sim.volumes.disks) == [volume]
        assert not sim.all(db.stale_volumes)
        del sim.volumes.disks[volume]
        if not killed:
            return


def test_a_volume_is_served_alone_until_its_quota_allows_copies(
    sim, replicate
):
    volume = replicate('monitor')
    sim.volumes.refusal = 'over quota'
    sim.change(volume.chain, 'replicate')
    newcomer = sim.bind(volume.chain, sim.add_disk())
    cause = 'cannot make a copy: over quota'
    faults.assert_error(sim, db.bindings, newcomer, cause)
    faults.assert_error(sim, db.chains, volume.chain, cause)
    sim.unbind(newcomer)
    assert volume.record.provisioning_status == 'ACTIVE'
    assert volume.write()
    assert volume.record.operating_status == 'DEGRADED'
    assert volume.health == 'unreplicated'
    sim.volumes.refusal = None
    volume.assert_healthy(2)


@pytest.mark.parametrize(
    'others', [(), ('encrypt,box=own',)], ids=['one box', 'two boxes']
)
def test_it_is_added_changed_and_removed_while_attached(
    sim, replicate, others
):
    volume = replicate(*others or ['monitor'])
    for copies in 2, 3, 2:
        sim.change(volume.chain, *others, f'replicate,copies={copies}')
        volume.assert_healthy(copies)
    sim.change(volume.chain, *others)
    volume.until(lambda: sim.round() and volume.replicas is None)
    volume.work()
    faults.assert_serves(sim, volume.binding, *others)
    assert list(sim.volumes.disks) == [volume.volume]


def test_it_stays_until_the_original_is_current(sim, replicate):
    volume = replicate()
    volume.cut(volume.volume)
    sim.change(volume.chain)
    faults.assert_error(sim, db.chains, volume.chain, 'its original is failed')
    assert volume.write()
    volume.mend()
    volume.until(lambda: sim.round() and volume.replicas is None)
    assert volume.write()
    faults.assert_serves(sim, volume.binding)


def test_a_report_that_is_late_lets_no_copy_go(sim, replicate):
    volume = replicate()
    (copy,) = volume.copies
    sim.volumes.refusal = 'over quota'
    sim.change(volume.chain)
    sim.stores.down.add(volume.volume)
    assert volume.write()
    volume.work(6)
    assert sim.get(db.members, copy.id).stage == 'retiring'
    assert volume.write()


def test_a_first_choice_that_fails_lets_the_original_serve(sim, replicate):
    volume = replicate('monitor')
    sim.stores.down.add('b')
    sim.change(volume.chain, 'replicate')
    volume.assert_healthy(2)
    assert volume.events('choice-dropped')
    assert volume.copies[0].backend == 'c'


def test_a_copy_that_is_away_briefly_is_waited_for(sim, replicate):
    volume = replicate()
    before = {each.id for each in volume.members()}
    volume.cut('b')
    assert volume.health == 'degraded'
    assert volume.record.operating_status == 'DEGRADED'
    assert 'is failed: it does not answer' in volume.record.status_reason
    assert sim.get(db.chains, volume.chain).operating_status == 'DEGRADED'
    volume.mend()
    volume.assert_healthy(2)
    assert {each.id for each in volume.members()} == before


def test_killed_while_a_back_end_is_replaced(sim, replicate):
    volume = replicate()
    (old,) = volume.copies
    volume.cut('b')
    with faults.killed_everywhere(sim):
        volume.until(lambda: sim.get(db.members, old.id).stage != 'active')
        assert volume.copies[-1].synced_at or sim.stores.is_current(
            volume.volume, volume.copies[-1].volume_id
        )
        volume.assert_healthy(2)
    assert {each.backend for each in volume.members()} == {'a', 'c'}
    assert [each['backend'] for each in volume.events('copy-added')] == ['c']
    assert [e['copy'] for e in volume.events('copy-retired')] == [
        old.volume_id
    ]


def test_two_back_ends_may_go_one_after_the_other(sim, replicate):
    volume = replicate(THREE)
    for backend in 'ab':
        volume.cut(backend)
        assert volume.write() and volume.health == 'degraded'
    volume.mend()
    volume.assert_healthy(3)


def test_two_back_ends_at_once_stall_it_and_nothing_is_replaced(
    sim, replicate
):
    volume = replicate(THREE)
    before = {each.id for each in volume.members()}
    volume.cut('a', 'b')
    sim.run_for(2 * replicated.REPLACE_AFTER)
    assert volume.health == 'stalled' and not volume.write()
    assert 'binding choose' in volume.record.status_reason
    assert {each.id for each in volume.members()} == before
    volume.mend()
    volume.assert_healthy(3)
    assert {each.id for each in volume.members()} == before


@pytest.mark.parametrize('role', ['copy', 'witness'])
def test_a_member_that_is_gone_is_replaced_at_once(sim, replicate, role):
    volume = replicate(THREE)
    old = volume.members(role=role, backend='b')[0]
    sim.stores.destroy(old.volume_id)
    began = sim.now
    volume.until(lambda: volume.replicas.repairs)
    assert sim.now - began < replicated.REPLACE_AFTER / 2
    volume.assert_healthy(3)
    assert replication.sharing(volume.members()) is None


def test_a_copy_that_fails_alone_is_replaced_on_its_back_end(sim, replicate):
    volume = replicate(THREE)
    (old,) = volume.members(role='copy', backend='b')
    volume.cut(old.volume_id)
    volume.until(lambda: sim.get(db.members, old.id) is None)
    volume.assert_healthy(3)
    assert replication.sharing(volume.members()) is None


def test_a_loss_that_only_the_volume_service_sees(sim, replicate):
    volume = replicate()
    (old,) = volume.copies
    sim.volumes.members()[old.id].failure = 'its file is gone'
    volume.until(lambda: sim.get(db.members, old.id) is None)
    volume.assert_healthy(2)


def test_a_copy_that_fails_is_asked_about_at_once(sim, replicate):
    volume = replicate()
    (old,) = volume.copies
    sim.restart()  # The next routine question is now a minute away.
    volume.work(1)
    sim.volumes.members()[old.id].failure = 'its file is gone'
    volume.cut(old.volume_id)
    assert sim.get(db.members, old.id).lost
    volume.assert_healthy(2)


def test_replacements_that_keep_failing_slow_down(sim, replicate, monkeypatch):
    volume = replicate()
    make, tried = sim.volumes.make_member, set()

    def make_badly(spec):
        make(spec)
        tried.update([spec.tag] if spec.role == 'copy' else [])
        sim.volumes.members()[spec.tag].failure = 'no space'
        return make(spec)

    with monkeypatch.context() as patch:
        patch.setattr(sim.volumes, 'make_member', make_badly)
        sim.stores.destroy(volume.copies[0].volume_id)
        sim.run_for(300)
    assert 3 <= len(tried) <= 7
    assert len(volume.copies) <= 3
    assert volume.write() and volume.health == 'degraded'
    assert 'no space' in volume.record.status_reason
    volume.assert_healthy(2)


def test_a_lost_original_is_done_without(sim, replicate):
    volume = replicate('encrypt', 'replicate')
    sim.stores.destroy(volume.volume)
    volume.heal()
    assert len(volume.copies) == 2
    assert 'is lost' in volume.record.status_reason
    assert volume.record.provisioning_status == 'ACTIVE'
    sim.compute.delete(sim.all(db.middleboxes)[0].id)
    volume.until(volume.write)
    volume.leave('destroy')
    assert not sim.volumes.disks and not sim.keys.passphrases


def test_an_original_that_returns_takes_its_place_again(sim, replicate):
    volume = replicate()
    volume.cut('a')
    volume.until(lambda: len(volume.copies) == 2)
    volume.heal()
    volume.mend()
    volume.until(lambda: len(volume.copies) == 1)
    volume.assert_healthy(2)


def test_the_tenant_has_copies_rebuilt_and_replaced(sim, replicate):
    volume = replicate()
    (old,) = volume.copies
    opened = sim.stores.openings[volume.volume]
    assert volume.order('rebuild', old)
    volume.until(lambda: volume.copies[0].bytes_left)
    assert not volume.order('rebuild', volume.original)
    volume.assert_healthy(2)
    assert volume.copies[0].rebuild_id is None
    assert sim.stores.openings[volume.volume] == opened
    assert volume.order('replace', old)
    volume.assert_healthy(2)
    assert old.volume_id not in sim.volumes.disks


def test_a_rebuild_that_the_relay_refuses_is_reported(sim, replicate):
    volume = replicate()
    # The report is late, so the API lets this pass.
    sim.stores.down.add(volume.copies[0].volume_id)
    assert volume.order('rebuild', volume.original)
    volume.until(lambda: volume.events('rebuild-refused'))
    assert volume.original.in_sync and volume.original.rebuild_id is None


def test_a_verification_starts_again_with_the_relay(sim, replicate):
    volume = replicate()
    assert volume.order('verify')
    volume.until(lambda: sim.all(db.verifications, state='running'))
    sim.boxes.reboot()
    volume.until(lambda: sim.all(db.verifications, state='done'))


def test_a_verification_stores_each_range(sim, replicate):
    volume = replicate()
    sim.stores.differences = tuple(
        box.Difference(offset=n << 20, length=512, copies='b')
        for n in range(5)
    )
    assert volume.order('verify')
    with faults.killed_everywhere(sim):
        volume.until(lambda: sim.all(db.verifications, state='done'))
    (done,) = sim.all(db.verifications)
    assert done.differences == 5
    assert done.ranges == [
        dataclasses.asdict(each) for each in sim.stores.differences
    ]
    volume.work()
    assert sim.boxes.volumes()[0].replication.verify is None


def test_copies_grow_before_the_relay_looks(sim, replicate):
    volume = replicate('encrypt,box=own', THREE)
    size, disk = volume.record.size, sim.volumes.disks[volume.volume]
    disk.volume = dataclasses.replace(disk.volume, size=2 << 30)
    sim.volumes.refusal = 'over quota'
    sim.request('POST', f'bindings/{volume.binding}/rescan')
    volume.work()
    assert volume.record.rescanned == 0
    assert 'over quota' in volume.record.status_reason
    sim.volumes.refusal = None
    volume.until(lambda: volume.record.rescanned)
    assert volume.record.size == size + (1 << 30)
    volume.assert_healthy(3)


def test_partial_copies_are_never_chosen_or_replaced_unasked(sim, replicate):
    volume = replicate('replicate,only=/etc')
    (copy,) = volume.copies
    assert copy.partial
    sim.stores.shunned[copy.volume_id] = 'kept: the original looks blank'
    sim.run_for(2 * replicated.REPLACE_AFTER)
    assert [each.id for each in volume.copies] == [copy.id]
    sim.restart()
    volume.work(1)
    sim.stores.destroy(volume.volume)
    volume.work()
    assert volume.health == 'stalled' and volume.original.lost
    assert not volume.order('choose', copy)
    volume.leave('keep')
    assert list(sim.volumes.disks) == [copy.volume_id]
    assert 'only some files' in sim.volumes.disks[copy.volume_id].note


def test_copies_turn_partial_only_beside_a_current_original(sim, replicate):
    volume = replicate()
    volume.cut(volume.volume)
    sim.change(volume.chain, 'replicate,only=/etc')
    volume.work(5)
    assert volume.write() and not volume.replicas.partial
    volume.mend()
    volume.until(lambda: volume.copies[0].partial)


def test_an_older_box_makes_way_for_one_that_replicates(sim, replicate):
    volume = replicate('encrypt')
    (old,) = sim.all(db.middleboxes)
    sim.boxes.revisions[old.id] = 4
    sim.change(volume.chain, 'encrypt', 'replicate')
    volume.assert_healthy(2)
    assert sim.get(db.middleboxes, old.id) is None


def test_an_older_image_serves_no_replicated_volume(sim, replicate):
    volume = replicate()
    sim.boxes.revision = 4
    sim.boxes.reboot()
    faults.assert_error(sim, db.chains, volume.chain, 'has no replicate')
    assert not volume.write()
    sim.change(volume.chain)
    volume.work(5)
    assert not volume.write()


def test_a_silent_box_vouches_for_no_copy(sim, replicate):
    volume = replicate()
    sim.boxes.silent = True
    volume.work()
    assert volume.health == 'unknown'
    assert {each.state for each in volume.members()} == {'unknown'}
    assert replication.why_stale(volume.replicas, volume.members())


def test_import_and_export_pass_through_the_copies(sim, replicate):
    volume = replicate('encrypt', 'replicate', start=False)
    imported = sim.convert(sim.add_disk('abc'), volume.chain)
    sim.run_until(lambda: sim.get(db.conversions, imported).finished)
    conversion = sim.get(db.conversions, imported)
    volume.volume, volume.binding = conversion.volume_id, conversion.binding_id
    sim.run_until(lambda: volume.health == 'healthy')
    volume.attach()
    volume.cut(volume.volume)
    volume.detach()
    exported = sim.convert(volume.volume)
    sim.run_until(lambda: sim.get(db.conversions, exported).bytes_done)
    assert volume.health == 'unknown' and not volume.order('verify')
    sim.run_until(lambda: sim.get(db.conversions, exported).finished)
    plain = sim.get(db.conversions, exported).plain_volume_id
    assert sim.contents[plain] == 'abc'


def test_no_snapshot_is_taken_of_a_stale_original(sim, monkeypatch):
    volume = guarded.Guarded(sim, monkeypatch)
    sim.change(volume.chain, guarded.HOLD, 'encrypt', 'replicate')
    volume.work(12)
    volume.hours_pass(1)
    good = volume.stored()
    assert len(good) == 2
    # The database has yet to hear of it.
    sim.stores.down.add(volume.volume)
    sim.boxes.tick()
    with monkeypatch.context() as patch:
        patch.setattr(sim.boxes, 'tick', lambda: None)
        patch.setattr('storm.conductor.verdicts.reports.of_parts', _nothing)
        volume.later(hours=1)
    volume.later(minutes=5)
    assert volume.stored() == good
    reasons = [
        each.details['reason']
        for each in sim.all(db.events, type='snapshot-failed')
    ]
    assert 'fell out of sync' in reasons[0] and 'is failed' in reasons[1]


def _nothing(*_):
    return ()
