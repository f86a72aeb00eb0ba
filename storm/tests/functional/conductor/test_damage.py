"""What the tenant is told of a copy that was altered behind StorM's back."""

import pytest

from storm import db
from storm.rpc import box

THREE = 'replicate,copies=3'


def verify(volume, *named):
    """Have a verification name those copies, or find nothing."""
    sim, names = volume.sim, ','.join(each.volume_id for each in named)
    found = box.Difference(offset=0, length=512, copies=names)
    sim.stores.differences = (found,) if named else ()
    assert volume.order('verify')
    volume.until(lambda: sim.all(db.verifications, state='done'))
    volume.work()


@pytest.mark.parametrize('cure', ['rebuild', 'replace', 'verify'])
def test_an_outvoted_copy_degrades_its_volume(replicate, cure):
    volume = replicate(THREE)
    bad, good = volume.copies
    verify(volume, bad)
    reason = volume.replicas.status_reason
    assert volume.health == 'degraded'
    assert bad.label in reason and good.label not in reason
    assert 'copy rebuild' in reason

    if cure == 'verify':
        verify(volume)
    else:
        assert volume.order(cure, bad)
        volume.work()
    volume.assert_healthy(3)


def test_a_verification_clears_no_copy_that_it_left_out(replicate):
    volume = replicate(THREE)
    bad = volume.copies[0]
    verify(volume, bad)
    volume.cut(bad.volume_id)
    verify(volume)
    volume.mend()
    volume.heal()
    assert 'outvoted' in volume.replicas.status_reason


def test_a_tie_ends_when_either_copy_is_rebuilt(replicate):
    volume = replicate()
    verify(volume, volume.original, *volume.copies)
    assert volume.health == 'degraded'
    assert volume.replicas.status_reason.count('no majority') == 2
    assert volume.order('rebuild', volume.copies[0])
    volume.work()
    volume.assert_healthy(2)


def test_a_relay_that_refuses_a_copy_raises_one_alarm(sim, replicate):
    volume = replicate(THREE)
    bad = volume.copies[0]
    verify(volume, bad)
    sim.stores.altered = bad.volume_id
    volume.crash()
    volume.work(6)

    (alarm,) = sim.all(db.events, type='unproven')
    assert alarm.severity == 'critical'
    assert bad.volume_id in alarm.details['reason']
    assert [each.status_reason for each in volume.copies] == [
        'the relay refuses it: it was altered',
        'it was in-sync when a relay last reported',
    ]
    assert not volume.order('choose', bad)
    assert volume.order('choose', volume.original)
    sim.stores.altered = None
    volume.assert_healthy(3)
    assert len(volume.events('unproven')) == 1


def test_an_outvoted_original_leaves_with_its_copies_kept(sim, replicate):
    volume = replicate(THREE)
    good = {each.volume_id for each in volume.copies}
    verify(volume, volume.original)
    volume.detach()
    assert not sim.unbind(volume.binding, None, check=False)
    volume.leave('keep')
    (kept,) = sim.all(db.events, type='copies-kept')
    assert all(each in kept.details['current'] for each in good)
    assert volume.volume not in kept.details['current']
    assert good <= set(sim.stores.data)


def test_replication_goes_on_until_an_outvoted_original_is_rebuilt(replicate):
    volume = replicate(THREE)
    verify(volume, volume.original)
    volume.sim.change(volume.chain)
    volume.work(10)
    assert [each.stage for each in volume.copies] == ['active'] * 2
    assert volume.order('rebuild', volume.original)
    volume.until(lambda: not volume.members())
