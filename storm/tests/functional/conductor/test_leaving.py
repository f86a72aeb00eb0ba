"""What a replicated volume leaves behind, however late the reports are."""

import datetime

import pytest

from storm import db
from storm import model
from storm.conductor import sweeper

CINDER = ['service', 'member']


def fall_behind_unreported(sim, volume):
    volume.detach()
    sim.stores.down.add(volume.volume)
    assert sim.boxes.write(volume.binding)
    assert volume.original.in_sync


def assert_copies_stay(sim, volume):
    (copy,) = volume.copies
    sim.run_until(lambda: volume.record is None)
    sim.sweep(20)
    assert copy.volume_id in sim.volumes.disks
    assert volume.events('copies-kept')[0]['current'] == [copy.volume_id]


def test_kept_copies_outlast_a_deleted_original(sim, replicate):
    volume = replicate('encrypt', 'replicate')
    fall_behind_unreported(sim, volume)
    sim.unbind(volume.binding, 'keep')
    sim.unbind(volume.binding, 'abandon', roles=CINDER)
    assert_copies_stay(sim, volume)


@pytest.mark.parametrize('above', [(), ('encrypt',)])
def test_a_tenant_abandons_no_readable_copy(sim, replicate, above):
    volume = replicate(*above, 'replicate')
    fall_behind_unreported(sim, volume)
    sim.unbind(volume.binding, 'abandon')
    assert_copies_stay(sim, volume)


def test_a_stale_mark_lasts_as_long_as_the_data(sim):
    present, backed_up, gone = sim.add_disk(), 'backed-up', 'gone'
    sim.volumes.copied.add(backed_up)
    with sim.database.write() as tx:
        for name in present, backed_up, gone:
            mark = model.StaleVolume(project_id='p', volume_id=name, reason='')
            db.stale_volumes.add(tx, mark)

    def marked_after(rounds):
        sim.sweep(rounds * sweeper.LAST_SWEEP / datetime.timedelta(seconds=1))
        return {each.volume_id for each in sim.all(db.stale_volumes)}

    assert marked_after(0) == {present, backed_up, gone}
    sim.failing.add('volume.exists')
    assert marked_after(2) == {present, backed_up, gone}
    sim.failing.clear()
    assert marked_after(4) == {present, backed_up}


def test_a_name_from_a_box_marks_no_volume(sim, replicate):
    volume = replicate()
    binding, name = volume.record, sim.add_disk()
    stranger = model.Member(
        project_id=binding.project_id,
        chain_id=binding.chain_id,
        binding_id=binding.id,
        role=model.Role.COPY,
        stage=model.Stage.RETIRING,
        volume_id=name,
        lost=True,
        status_reason='kept: so the box says',
    )
    with sim.database.write() as tx:
        db.members.add(tx, stranger)
    volume.until(lambda: not sim.all(db.members, id=stranger.id))
    assert name in sim.volumes.disks and not sim.all(db.stale_volumes)
