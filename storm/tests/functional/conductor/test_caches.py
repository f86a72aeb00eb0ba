"""Classes across boxes, and the log of a cache that writes back.

The simulation's boxes see to it that no volume is served or copied around a
log that holds writes, and that no such log is deleted.
"""

import random

import pytest

from storm import db
from storm import model
from storm.rpc import box
from storm.tests.functional.conductor import branched
from storm.tests.functional.conductor import faults
from storm.tests.functional.conductor import replicated
from storm.tests.functional.conductor import simulation

BACK = 'cache,write=back'
APART = 'cache,write=back,box=own'


def thorough(*values):
    return pytest.param(*values, marks=pytest.mark.thorough)


def stacks(sim, binding):
    """List the services that each of a volume's relays is given."""
    boxes = sorted(sim.all(db.middleboxes), key=lambda each: each.position)
    agents = {each.id: each for each in sim.boxes.live()}
    volumes = (agents[each.id].volume(binding) for each in boxes)
    return [' '.join(each.services) for each in volumes if each]


@pytest.mark.parametrize(
    ('services', 'given'),
    [
        # The relay adds its own.
        ('encrypt cache', ['encrypt cache']),
        (
            'encrypt cache,box=own',
            ['insight encrypt', 'insight,source=off cache'],
        ),
        ('encrypt cache,box=own,policy=lru', ['encrypt', 'cache,policy=lru']),
        ('spy cache,box=own', ['/plugins/spy.so', 'cache']),
        (
            'insight,class=0:/a cache,box=own',
            ['insight,class=0:/a', 'insight,source=off cache'],
        ),
    ],
)
def test_a_chain_gives_classes_once(sim, types, services, given):
    chain = sim.create_chain(services=services.split())
    binding = sim.bind(chain, sim.add_disk())
    sim.settle()
    assert stacks(sim, binding) == given


@pytest.mark.parametrize(
    ('services', 'given'),
    [
        ('encrypt cache disperse', ['insight encrypt']),
        thorough('cache dedup', ['insight']),
        ('dedup encrypt cache', ['insight']),
        ('dedup', ['insight,indexing=quick']),
        thorough('cache,box=own dedup', ['cache', '']),
    ],
)
def test_a_clone_has_classes_and_shares_the_cache(sim, services, given):
    tree = branched.Branched(sim, services.split())
    clone = tree.clone(tree.snapshot(tree.first, 'abc'))
    assert stacks(sim, clone) == given
    assert tree.read(clone) == 'abc'


def test_a_project_keeps_its_own_type_called_insight(sim):
    plugin = model.Plugin(
        project_id=simulation.PROJECT,
        name='insight',
        path='/plugins/insight.so',
        declaration=model.Declaration(name='insight', transforms=True),
    )
    with sim.database.write() as tx:
        db.plugins.add(tx, plugin)
    chain = sim.create_chain(services=['insight', 'cache,box=own'])
    binding = sim.bind(chain, sim.add_disk())
    sim.settle()
    assert stacks(sim, binding)[0] == 'insight /plugins/insight.so'
    listed = sim.call('GET', 'service-types').json['service_types']
    paths = [each['plugin'] for each in listed if each['name'] == 'insight']
    assert paths == [plugin.path]


@pytest.mark.parametrize('cache', ['cache', thorough('cache,box=own')])
def test_a_box_that_is_too_old_is_replaced(sim, binding, cache):
    (old,) = sim.all(db.middleboxes)
    sim.boxes.revisions[old.id] = 7
    sim.change(old.chain_id, 'encrypt', cache)
    sim.settle()
    faults.assert_serves(sim, binding, 'encrypt', 'cache')
    assert old.id not in sim.compute.servers


class WrittenBack(replicated.Replicated):
    @property
    def log(self):
        return next(iter(self.members(role=model.Role.LOG)), None)

    @property
    def is_whole(self):
        return self.sim.stores.is_current(self.volume, self.volume)

    @property
    def stale(self):
        """What Cinder is told before it copies the volume."""
        path = (
            f'volumes/{self.volume}/admission?project_id={simulation.PROJECT}'
        )
        return self.sim.call('GET', path).json['admission']['stale']

    def dirty(self):
        self.until(
            lambda: self.log and self.log.volume_id in self.sim.stores.data
        )
        assert not self.is_whole

    def change(self, *services):
        self.sim.change(self.chain, *services)
        self.heal()


@pytest.fixture
def cached(sim, monkeypatch):
    """Give a function that makes a volume with writes in its log."""
    replicated.follow_clock(sim, monkeypatch)

    def make(*services):
        volume = WrittenBack(sim, *(services or ('encrypt', BACK)))
        volume.dirty()
        return volume

    return make


@pytest.mark.parametrize('cache', [thorough(BACK), APART])
def test_a_volume_is_whole_while_it_is_detached(sim, cached, cache):
    volume = cached('encrypt', cache)
    faults.assert_serves(sim, volume.binding, 'encrypt', 'cache')
    assert 'writes back' in volume.stale
    log = volume.log
    # Neither a detach nor an attach needs the key store.
    sim.failing.add('keys.fetch')
    volume.detach()
    sim.settle()
    assert volume.is_whole and volume.stale is None
    assert sim.volumes.find_member(log.id).mark == 'closed'
    faults.assert_serves(sim, volume.binding, 'encrypt', 'cache')
    volume.attach()
    volume.dirty()
    assert volume.log.id == log.id
    sim.failing.clear()
    sim.remove_everything('keep')
    assert volume.is_whole
    sim.assert_nothing_left()


def test_a_lost_box_is_replaced_with_the_volume_service_away(sim, cached):
    volume = cached()
    sim.failing |= {'volume.list_members', 'volume.connect_member'}
    sim.compute.servers.clear()
    sim.restart()
    sim.run_until(volume.write)
    assert not volume.is_whole


@pytest.mark.parametrize('either', ['cloud', thorough('sim')], indirect=True)
def test_every_step_can_be_killed(either, monkeypatch):
    replicated.follow_clock(either, monkeypatch)
    with faults.killed_everywhere(either) as taken:
        volume = WrittenBack(either, 'encrypt', BACK)
        volume.dirty()
        volume.detach()
        either.settle()
        volume.attach()
        volume.dirty()
        volume.change('encrypt', 'cache')
        volume.until(lambda: not either.volumes.members())
    assert {'OpenLog', 'RecordDrained', 'CloseLog', 'DropMember'} <= taken
    assert volume.is_whole


@pytest.mark.thorough
def test_replication_and_writing_back_take_turns(sim, cached):
    volume = cached(BACK)
    sim.change(volume.chain, 'cache', 'replicate')
    volume.until(lambda: volume.health == 'healthy' and not volume.log)
    sim.change(volume.chain, BACK)
    volume.dirty()
    assert volume.replicas is None


@pytest.mark.thorough
def test_an_export_and_a_revert_wait_for_the_drain(sim, cached):
    volume = cached()
    snapshot = sim.snapshot(volume.volume)
    sim.stores.down.add(volume.log.volume_id)
    volume.detach()
    assert not sim.begin_restore(snapshot, volume.volume)
    export = sim.convert(volume.volume)
    faults.assert_error(sim, db.bindings, volume.binding, 'cannot drain')
    assert sim.boxes.pieces_copied == 0
    volume.mend()
    sim.run_until(lambda: sim.get(db.conversions, export).finished)
    assert volume.is_whole
    sim.restore(snapshot, volume.volume)
    sim.settle()
    volume.attach()
    volume.dirty()


@pytest.mark.thorough
def test_clones_write_back_through_their_first_volume(sim, cached):
    volume = cached('dedup', 'encrypt', BACK)
    tree = branched.Branched(sim, first=volume.binding)
    snapshot = tree.snapshot(tree.first, 'abc')
    clone = tree.clone(snapshot)
    sim.attach(tree.record(clone).volume_id)
    sim.detach(volume.splice)
    tree.work()
    assert volume.log.stage == 'active'
    sim.call('POST', f'snapshots/{snapshot}/rollback', rollback={})
    sim.run_until(lambda: volume.record.rollbacks == 1)
    assert volume.is_whole
    tree.work()
    assert volume.log.stage == 'active' and tree.read(clone) == 'abc'


@pytest.mark.parametrize('drained', [thorough(True), False])
def test_an_old_key_outlasts_the_log_that_has_its_successor(
    sim, cached, drained
):
    def is_kept():
        sim.prune()
        return bool(sim.all(db.kept_keys, key_ref=old))

    volume = cached()
    old = volume.record.key_ref
    sim.rotate(volume.binding)
    volume.until(lambda: volume.record.rotation is None)
    assert is_kept()
    if not drained:
        sim.stores.destroy(volume.log.volume_id)
    volume.leave('abandon')
    assert is_kept() != drained


@pytest.mark.thorough
def test_a_brief_outage_costs_no_log(sim, cached):
    volume = cached()
    sim.stores.down.add(volume.log.volume_id)
    volume.detach()
    sim.unbind(volume.binding, 'abandon')
    volume.work()
    volume.mend()
    sim.run_until(lambda: volume.record is None)
    assert volume.is_whole


def test_a_late_break_in_a_drain_costs_no_log(sim, cached, monkeypatch):
    volume = cached()
    run = sim.boxes._run

    def slowly(agent, orders, last):
        if orders.task == 'drain':
            return {'state': box.State.PENDING}
        return run(agent, orders, last)

    with monkeypatch.context() as patch:
        patch.setattr(sim.boxes, '_run', slowly)
        volume.detach()
        sim.unbind(volume.binding, 'abandon')
        sim.run_for(60)
        sim.stores.down.add(volume.log.volume_id)
    sim.run_until(lambda: 'waiting' not in volume.record.status_reason)
    assert 'cannot drain' in volume.record.status_reason
    volume.mend()
    sim.run_until(lambda: volume.record is None)
    assert volume.is_whole and not volume.stale


def test_no_log_is_opened_under_a_copy(sim, cached, monkeypatch):
    volume = cached()
    volume.detach()
    sim.settle()
    with monkeypatch.context() as patch:
        patch.setattr(sim.volumes, 'copy_under_way', lambda *_: 'a backup')
        volume.attach()
        assert volume.write() and volume.is_whole
        assert 'a backup' in volume.record.status_reason
    volume.dirty()


@pytest.mark.thorough
def test_a_volume_without_its_log_writes_through_and_says_why(sim, cached):
    volume = cached()
    volume.detach()
    sim.settle()
    sim.stores.destroy(volume.log.volume_id)
    sim.volumes.refusal = 'over quota'
    volume.attach()
    assert volume.write() and volume.is_whole
    assert volume.record.operating_status == 'DEGRADED'
    volume.until(lambda: 'over quota' in volume.record.status_reason)
    sim.volumes.refusal = None
    volume.dirty()


@pytest.mark.parametrize('fault', ['away', thorough('lost')])
@pytest.mark.parametrize('way_out', ['abandon', thorough('destroy')])
def test_only_the_tenant_gives_up_writes(sim, cached, fault, way_out):
    volume = cached()
    log = volume.log
    if fault == 'lost':
        sim.stores.destroy(log.volume_id)
    sim.stores.down.add(log.volume_id)
    volume.detach()
    sim.unbind(volume.binding, 'keep')
    faults.assert_error(sim, db.bindings, volume.binding, '--abandon-data')
    sim.run_for(400)
    assert volume.log.stage == 'active'

    sim.condemned.add(volume.volume)
    sim.unbind(volume.binding, way_out)
    while volume.record:
        assert volume.record.provisioning_status != 'ERROR' or fault == 'lost'
        sim.round()
    kept = (fault, way_out) == ('away', 'abandon')
    assert (log.volume_id in sim.volumes.disks) == kept
    assert not sim.volumes.members()
    assert bool(volume.stale) == (way_out == 'abandon')


@pytest.mark.parametrize('rebooted', [thorough(False), True])
@pytest.mark.parametrize(
    'age', [thorough('no log'), 'closed', thorough('earlier log')]
)
def test_a_restored_database_finds_the_open_log(sim, cached, age, rebooted):
    volume = cached()
    if age == 'no log':
        volume.change('encrypt', 'cache')
    elif age == 'closed':
        volume.detach()
        sim.settle()
    restore = sim.back_up()
    if age == 'closed':
        volume.attach()
    else:
        volume.change('encrypt', 'cache')
        volume.change('encrypt', BACK)
    volume.dirty()
    restore()
    if rebooted:
        sim.boxes.reboot()
    volume.heal()
    faults.assert_serves(sim, volume.binding, 'encrypt', 'cache')
    sim.remove_everything('keep')
    assert volume.is_whole and not sim.volumes.members()


def test_a_forgotten_volume_is_not_taken_without_its_log(sim, cached):
    plain = sim.create_chain('plain', ['cache'])
    back = sim.create_chain('back', [BACK])
    sim.settle()
    restore = sim.back_up()
    volume = cached(BACK)
    restore()
    sim.volumes.disconnect(volume.volume, volume.binding)
    asked = {'chain_id': plain, 'volume': volume.volume}
    for refusal in (
        sim.call('POST', 'bindings', binding=asked),
        sim.call('POST', 'bindings', binding=asked | {'adopt': True}),
        sim.call(
            'POST', 'conversions', conversion=asked | {'direction': 'import'}
        ),
    ):
        assert refusal.status_code == 409 and 'write=back' in refusal.text
    sim.bind(back, volume.volume, adopt=True)
    sim.settle()
    assert volume.is_whole


@pytest.mark.thorough
def test_a_restored_database_lets_go_of_a_drained_log(sim, cached):
    volume = cached()
    restore = sim.back_up()
    volume.change('encrypt', 'cache')
    restore()
    volume.heal()
    volume.dirty()


def wander(sim, volume, seed, steps):
    chance = random.Random(seed)
    stacks = [BACK], [APART], ['cache'], [], ['cache', 'replicate']

    def toggle():
        if splices := sim.all(db.splices, deleting=False):
            sim.detach(splices[0].id)
        else:
            sim.attach(volume.volume, check=False)

    def fail():
        calls = 'mark_member', 'list_members', 'make_member'
        sim.failing ^= {f'volume.{chance.choice(calls)}'}

    moves = [
        toggle,
        toggle,
        lambda: sim.change(volume.chain, 'encrypt', *chance.choice(stacks)),
        sim.boxes.reboot,
        sim.restart,
        fail,
        lambda: faults.at_effect(sim, chance.randrange(8), sim.kill),
    ]
    for _ in range(steps):
        chance.choice(moves)()
        for _ in range(chance.randrange(6)):
            volume.work(1)
            assert volume.is_whole or volume.stale
    sim.hook = None
    sim.failing.clear()
    volume.heal()
    sim.remove_everything('keep')
    assert volume.is_whole
    sim.assert_nothing_left()


@pytest.mark.parametrize('seed', [0, *map(thorough, range(1, 40))])
def test_no_history_loses_a_write(sim, cached, seed):
    wander(sim, cached(), seed, steps=30)
