"""A dispersed volume's members: made, changed, replaced, grown and scrubbed.

The simulation's stores assert at every step that none of theirs is deleted.
"""

import dataclasses

import pytest

from storm import db
from storm.tests.functional.conductor import dispersed
from storm.tests.functional.conductor import faults
from storm.tests.functional.conductor import replicated

SIX = 'disperse,members=6,parity=2'
EVERYTHING = 'monitor', 'dedup', 'encrypt', 'disperse'


def names(members):
    return {each.volume_id for each in members}


def test_killed_while_members_are_made_apart_and_destroyed(sim, disperse):
    volume = disperse('encrypt', 'disperse', start=False)
    sim.run_until(lambda: volume.record.connection)
    with faults.killed_everywhere(sim):
        sim.settle()
    volume.attach()
    volume.assert_healthy()
    assert sorted(each.backend for each in volume.members()) == ['a', 'b', 'c']
    assert volume.record.store.shared_backend is None
    assert sim.boxes.formats == 1 and not volume.events('member-added')
    volume.detach()
    with faults.killed_everywhere(sim) as taken:
        volume.leave('destroy')
        sim.settle()
    assert {'Disband', 'DropMember'} <= taken
    assert list(sim.volumes.disks) == [volume.volume] and not sim.contents
    sim.remove_everything(None)
    sim.assert_nothing_left()


@pytest.mark.parametrize(
    'services',
    [EVERYTHING, ('monitor,box=own', 'encrypt', 'disperse')],
    ids=['every service', 'two boxes'],
)
def test_a_stack_is_served_rotated_and_destroyed(cloud, services):
    volume = dispersed.Dispersed(cloud, *services)
    faults.assert_serves(cloud, volume.binding, *services)
    stores = [each for each in services if each.startswith('d')]
    assert list(volume.record.store.services) == stores
    cloud.rotate(volume.binding)
    volume.until(lambda: volume.record.rotation is None)
    assert cloud.header(volume.binding) == (cloud.passphrase(volume.binding),)
    volume.leave('destroy')
    assert list(cloud.volumes.disks) == [volume.volume]


def test_dedup_shows_what_it_saves_beside_its_copies(sim, replicate):
    volume = replicate('dedup', 'replicate')
    vault = sim.vaults.of(volume.volume)
    vault.bytes_used, vault.bytes_saved = 1 << 20, 3 << 20
    volume.assert_healthy(2)
    store = volume.record.store
    assert (store.services, store.health) == (('dedup',), 'healthy')
    assert (store.bytes_mapped, store.bytes_saved) == (4 << 20, 3 << 20)
    assert not sim.all(db.dispersals)

    vault.full = True
    volume.work()
    assert volume.record.operating_status == 'DEGRADED'
    assert volume.record.status_reason == 'the store is full'

    sim.boxes.silent = True
    volume.until(lambda: volume.record.store.health == 'unknown')
    assert volume.record.store.bytes_saved == 3 << 20


def test_nothing_is_formatted_until_the_quota_allows_members(sim, disperse):
    sim.volumes.refusal = 'over quota'
    volume = disperse(start=False)
    cause = 'cannot make a member: over quota'
    faults.assert_error(sim, db.bindings, volume.binding, cause)
    assert volume.record.format_state == 'untouched'
    sim.volumes.refusal = None
    volume.until(lambda: volume.record.provisioning_status == 'ACTIVE')
    volume.attach()
    volume.assert_healthy()


@pytest.mark.parametrize('state', ['untouched', 'formatting'])
def test_a_member_that_is_lost_before_the_format_is_replaced(
    sim, disperse, state
):
    sim.boxes.storage_away = True
    volume = disperse(start=False)
    if state == 'untouched':
        sim.failing.add('volume.connect_member')
    sim.run_until(
        lambda: sim.volumes.members() and volume.record.format_state == state
    )
    broken = next(iter(sim.volumes.members().values()))
    sim.stores.destroy(broken.volume.id)
    sim.failing.clear()
    sim.boxes.storage_away = False
    sim.run_until(lambda: volume.record.provisioning_status == 'ACTIVE')
    volume.attach()
    volume.assert_healthy()
    assert broken.volume.id not in names(volume.members())


def test_a_volume_that_is_not_blank_leaves_no_member(sim, disperse):
    volume = disperse(start=False)
    sim.contents[volume.volume] = 'a file system'
    faults.assert_error(sim, db.bindings, volume.binding, 'not blank')
    volume.leave()
    assert list(sim.volumes.disks) == [volume.volume]


def test_members_that_share_a_back_end_are_reported(sim, disperse):
    sim.volumes.backends = ['a', 'b']
    volume = disperse()
    assert '2 of its members share' in volume.record.store.shared_backend
    sim.volumes.backends = ['a', 'b', 'c']
    assert volume.order('replace', *volume.members(role='member', backend='a'))
    volume.assert_healthy()
    assert volume.record.store.shared_backend is None
    assert len(volume.events('member-added')) == 1
    assert len(volume.events('member-retired')) == 1


def test_killed_while_the_first_and_another_are_replaced(sim, disperse):
    volume = disperse(SIX)
    lost = {volume.volume, volume.further[0].volume_id}
    for each in lost:
        sim.stores.destroy(each)
    assert volume.write()
    with faults.killed_everywhere(sim) as taken:
        volume.until(lambda: volume.original.stage == 'aside')
        volume.assert_healthy()
    assert {'Enlist', 'MakeMember', 'LetGo', 'DropMember'} <= taken
    assert len(volume.further) == 6 and not lost & names(volume.further)
    volume.crash()
    volume.assert_healthy()
    volume.leave('destroy')
    assert not sim.volumes.disks


@pytest.mark.thorough
def test_a_member_is_replaced_only_when_it_has_long_been_away(sim, disperse):
    volume = disperse()
    away, before = volume.further[0], names(volume.members())
    volume.cut(away.volume_id)
    assert volume.record.operating_status == 'DEGRADED'
    assert away.label in volume.record.status_reason
    volume.mend()
    volume.assert_healthy()
    assert names(volume.members()) == before

    volume.cut(away.volume_id)
    volume.until(lambda: away.volume_id not in sim.volumes.disks)
    volume.assert_healthy()


@pytest.mark.parametrize(
    ('service', 'count'), [('parity=0', 1), ('parity=1', 2)]
)
def test_nothing_is_replaced_while_more_are_away_than_parity(
    sim, disperse, service, count
):
    volume = disperse(f'disperse,{service}')
    before = names(volume.members())
    volume.cut(*names(volume.further[:count]))
    sim.run_for(2 * replicated.REPLACE_AFTER)
    assert volume.health == 'stalled' and not volume.write()
    assert not volume.order('replace', volume.further[0])
    assert names(volume.members()) == before
    volume.mend()
    volume.assert_healthy()
    assert names(volume.members()) == before


@pytest.mark.thorough
def test_one_replacement_is_used_while_the_next_cannot_be_made(sim, disperse):
    volume = disperse(SIX)
    for each in volume.further[:2]:
        sim.stores.destroy(each.volume_id)

    def run_out(name):
        if len(sim.volumes.members()) == 4:
            sim.volumes.refusal = 'over quota'

    sim.hook = run_out
    vault = sim.vaults.of(volume.volume)
    volume.until(lambda: volume.events('member-retired'))
    volume.work(8)
    assert len(vault.members.keys() - sim.volumes.disks.keys()) == 1
    assert 'cannot make a member: over quota' in volume.record.status_reason
    sim.hook = sim.volumes.refusal = None
    volume.assert_healthy()


@pytest.mark.thorough
def test_replacements_that_keep_failing_come_ever_more_slowly(sim, disperse):
    volume = disperse()
    sim.stores.destroy(volume.further[0].volume_id)
    good = set(sim.volumes.members())

    def spoil(name):
        for tag, disk in sim.volumes.members().items():
            if tag not in good:
                disk.failure = 'no room'

    sim.hook = spoil
    sim.run_for(300)
    assert 2 < sim.get(db.dispersals, volume.binding).repairs < 9
    assert len(sim.volumes.members()) <= 3 and volume.write()
    sim.hook = None
    volume.assert_healthy()


def test_members_rise_and_fall_while_attached(sim, disperse):
    volume = disperse()
    for count in 5, 3:
        sim.change(volume.chain, f'disperse,members={count}')
        volume.until(
            lambda: (
                sim.get(db.chains, volume.chain).provisioning_status
                == 'ACTIVE'
            )
        )
        assert len(sim.vaults.of(volume.volume).members) == count
        volume.assert_healthy()
    assert sorted(each.backend for each in volume.members()) == ['a', 'b', 'c']
    assert volume.original.stage == 'active'


def test_members_stay_while_fewer_would_be_too_full(sim, disperse):
    volume = disperse('disperse,members=5')
    vault = sim.vaults.of(volume.volume)
    vault.bytes_used = 2 * sim.volumes.disks[volume.volume].volume.size
    volume.work()
    sim.change(volume.chain, 'disperse,members=3')
    faults.assert_error(sim, db.chains, volume.chain, 'would be too full')
    assert len(vault.members) == 5 and volume.write()
    sim.change(volume.chain, 'disperse,members=6')
    for _ in range(5):
        sim.round()
        assert sim.get(db.chains, volume.chain).provisioning_status != 'ERROR'
    sim.change(volume.chain, 'disperse,members=3')
    vault.bytes_used = 0
    volume.assert_healthy()


def test_a_replaced_original_stays_and_can_come_back(sim, disperse):
    volume = disperse()
    assert volume.order('replace', volume.original)
    volume.assert_healthy()
    assert volume.original.stage == 'aside' and len(volume.further) == 3
    assert sim.volumes.disks[volume.volume].claimed_by == volume.binding
    assert volume.order('rebuild', volume.original)
    volume.assert_healthy()
    assert volume.original.in_sync and len(volume.further) == 2


def test_an_extension_reaches_every_member_first(sim, disperse):
    volume = disperse()
    disk = sim.volumes.disks[volume.volume]
    size = 2 * disk.volume.size
    disk.volume = dataclasses.replace(disk.volume, size=size)
    sim.volumes.refusal = 'over quota'
    sim.request('POST', f'bindings/{volume.binding}/rescan')
    volume.work()
    assert volume.record.rescanned == 0 and volume.write()
    assert 'cannot grow' in volume.record.status_reason
    sim.volumes.refusal = None
    volume.until(lambda: volume.record.size == size)
    assert {each.volume.size for each in sim.volumes.disks.values()} == {size}
    volume.assert_healthy()


def test_a_scrub_reports_what_it_found(sim, disperse):
    volume = disperse()
    vault = sim.vaults.of(volume.volume)
    vault.damaged_blocks, vault.lost_blocks = 7, 2
    assert volume.order('verify')
    volume.until(lambda: sim.all(db.verifications, state='done'))
    path = f'bindings/{volume.binding}/verification'
    found = sim.call('GET', path).json['verification']
    assert (found['damaged_blocks'], found['lost_blocks']) == (7, 2)
    assert not any(each.dissent for each in volume.members())


def test_a_volume_is_imported_and_exported(sim, disperse):
    chain = sim.create_chain(services=EVERYTHING)
    source = sim.add_disk('abc')
    made = sim.convert(source, chain)
    sim.run_until(lambda: sim.get(db.conversions, made).finished)
    bound = sim.get(db.conversions, made).volume_id
    assert len(sim.vaults.of(bound).members) == 3
    made = sim.convert(bound)
    sim.run_until(lambda: sim.get(db.conversions, made).finished)
    assert sim.contents[sim.get(db.conversions, made).plain_volume_id] == 'abc'


def test_a_cancelled_import_leaves_no_member(sim, disperse):
    made = sim.convert(
        sim.add_disk('abc'), sim.create_chain(services=['disperse'])
    )
    sim.run_until(lambda: sim.boxes.pieces_copied)
    sim.cancel(made)
    sim.run_until(lambda: not sim.all(db.bindings))
    assert len(sim.volumes.disks) == 2 and not sim.vaults.labels


def test_an_older_box_is_given_no_store(sim, disperse):
    chain = sim.create_chain(services=())
    sim.settle()
    (old,) = sim.all(db.middleboxes)
    sim.boxes.revisions[old.id] = 6
    sim.change(chain, 'disperse')
    binding = sim.bind(chain, sim.add_disk())
    sim.settle()
    faults.assert_serves(sim, binding, 'disperse')
    assert old.id not in sim.compute.servers
