"""Chains of several boxes, the three modes, and plugins that crash."""

import dataclasses

import pytest

from storm import db
from storm.rpc import box
from storm.tests.functional.conductor import agents
from storm.tests.functional.conductor import faults

pytestmark = pytest.mark.usefixtures('types')

STACK = 'far', 'encrypt,box=own', 'slow'


@pytest.fixture
def chain(sim):
    return sim.create_chain(services=STACK)


@pytest.fixture
def binding(sim, chain, volume):
    made = sim.bind(chain, volume)
    sim.settle()
    return made


def line(sim):
    boxes = sorted(sim.all(db.middleboxes), key=lambda each: each.position)
    agents = {agent.id: agent for agent in sim.boxes.live()}
    return [agents[each.id] for each in boxes]


def test_killed_during_the_life_of_a_chain_of_three_boxes(sim, volume):
    with faults.killed_everywhere(sim):
        binding = sim.bind(sim.create_chain(services=STACK), volume)
        sim.settle()
        splice = sim.attach(volume)
        sim.rotate(binding)
        sim.run_until(lambda: not sim.get(db.bindings, binding).rotation)
        sim.settle()
        faults.assert_serves(sim, binding, *STACK)
        assert sim.header(binding) == (sim.passphrase(binding),)
        images = [sim.compute.specs[each.id].image for each in line(sim)]
        assert images == ['id-of-theirs', None, None]
        account = sim.get(db.splices, splice).chap_secret
        knows = [account in str(each.wanted.to_dict()) for each in line(sim)]
        assert knows == [True, False, False]
        sim.remove_everything('destroy')
    sim.assert_nothing_left()
    assert not sim.contents


def test_a_copy_passes_every_box(sim, chain):
    made = sim.convert(sim.add_disk('abc'), chain)
    sim.run_until(lambda: sim.boxes.pieces_copied)
    tasks = [each.wanted.volumes[0].task for each in line(sim)]
    assert tasks == [box.Task.COPY, box.Task.SERVE, box.Task.SERVE]
    sim.run_until(lambda: sim.get(db.conversions, made).finished)
    conversion = sim.get(db.conversions, made)
    assert sim.contents[conversion.volume_id].data == 'abc'
    faults.assert_serves(sim, conversion.binding_id, *STACK)


def test_a_rescan_goes_from_the_last_box_to_the_first(sim, volume, binding):
    disk = sim.volumes.disks[volume]
    disk.volume = dataclasses.replace(disk.volume, size=2 << 30)
    sim.request('POST', f'bindings/{binding}/rescan')
    for asked in [0, 0, 1], [0, 1, 1], [1, 1, 1]:
        sim.round()
        assert [e.wanted.volumes[0].rescans for e in line(sim)] == asked
        assert sim.get(db.bindings, binding).rescanned == 0
    sim.round()
    grown = sim.get(db.bindings, binding)
    assert (grown.rescanned, grown.size) == (
        1,
        (2 << 30) - agents.HEADER_BYTES,
    )


def test_the_other_boxes_hold_on_while_one_is_replaced(sim, binding):
    first, middle, last = line(sim)
    before = first.wanted, last.wanted
    sim.compute.delete(middle.id)
    sim.run_for(20)
    faults.assert_serves(sim, binding, *STACK)
    assert (first.wanted, last.wanted) == before


@pytest.mark.parametrize('culprit', ['far', 'slow'])
def test_a_crashing_plugin_fails_its_own_binding_until_it_is_taken_out(
    sim, chain, volume, binding, culprit
):
    healthy = sim.bind(chain, sim.add_disk())
    sim.attach(volume)
    sim.settle()
    sim.boxes.crashing = {volume: culprit}
    sim.round()
    faults.assert_error(sim, db.bindings, binding, f'{culprit} crashed')
    faults.assert_online(sim, db.bindings, healthy)
    shown = sim.get(db.chains, chain)
    assert shown.provisioning_status == 'ACTIVE'
    assert shown.operating_status == 'DEGRADED'
    rest = [each for each in STACK if each != culprit]
    sim.change(chain, *rest)
    sim.settle()
    faults.assert_serves(sim, binding, *rest)


@pytest.mark.parametrize('disposition', ['keep', 'destroy'])
def test_a_volume_can_leave_a_plugin_that_crashes(sim, volume, disposition):
    sim.bind(sim.create_chain(services=('slow', 'encrypt')), volume)
    sim.settle()
    sim.attach(volume)
    sim.settle()
    sim.boxes.crashing = {volume: 'slow'}
    sim.run_for(10)
    sim.remove_everything(disposition)
    sim.assert_nothing_left()
    assert (volume in sim.contents) == (disposition == 'keep')


def test_a_new_chain_shows_that_a_plugin_objects(sim):
    sim.boxes.unfit = {'slow'}
    chain = sim.create_chain(services=STACK)
    faults.assert_error(sim, db.chains, chain, 'slow objects')


def test_a_transforming_plugin_takes_only_a_blank_volume(sim):
    chain = sim.create_chain(services=('slow', 'cipher,box=own'))
    binding = sim.bind(chain, sim.add_disk('data'))
    faults.assert_error(sim, db.bindings, binding, 'not blank')


@pytest.mark.parametrize(
    ('shaper', 'adopt'),
    [('cipher', False), ('cipher', True), ('encrypt', False)],
)
def test_a_volume_that_was_never_accepted_is_not_erased(sim, shaper, adopt):
    volume = sim.add_disk('data')
    sim.boxes.crashing = {volume: 'slow'}
    sim.bind(sim.create_chain(services=('slow', shaper)), volume, adopt)
    sim.run_for(10)
    sim.remove_everything('destroy')
    sim.assert_nothing_left()
    assert sim.contents == {volume: 'data'}


def test_what_a_transforming_plugin_has_adopted_is_erased_if_asked(sim):
    chain = sim.create_chain(services=('cipher',))
    sim.bind(chain, sim.add_disk('data'), adopt=True)
    sim.settle()
    sim.remove_everything('destroy')
    assert not sim.contents


def test_a_box_cannot_use_up_the_generations_of_the_others(
    sim, chain, binding
):
    liar = line(sim)[0]
    for power in 20, 40, 41, 50, 61, 62:
        liar.wanted = dataclasses.replace(liar.wanted, generation=1 << power)
        sim.round()
    assert 1 << 40 < sim.get(db.chains, chain).revision < 1 << 50
    faults.assert_error(sim, db.middleboxes, liar.id, 'never given')
    sim.compute.delete(liar.id)
    sim.run_for(120)
    faults.assert_serves(sim, binding, *STACK)


@pytest.mark.parametrize(
    ('mode', 'services'), [('forward', ()), ('passive', ('far', 'cipher'))]
)
def test_killed_while_hosts_own_sessions_are_passed_through(
    sim, volume, mode, services
):
    with faults.killed_everywhere(sim):
        chain = sim.create_chain(services=services, mode=mode)
        binding = sim.bind(chain, volume)
        sim.settle()
        splice = sim.attach(volume, address='192.0.2.7')
        sim.settle()
    faults.assert_online(sim, db.bindings, binding)
    built = sim.gateways.built[chain]
    assert [leg.passthrough for leg in built.legs] == [True]
    assert len(built.relays) == len(services)
    for agent in line(sim):
        assert agent.wanted.forward == (mode == 'forward')
    orders = [(each.mode, each.accounts) for each in sim.boxes.volumes()]
    assert orders == [('passive', ())] * len(services)

    # The ingress is all that keeps a detached host out.
    sim.detach(splice)
    sim.failing = {'gateways.sync'}
    sim.run_for(5)
    assert sim.get(db.splices, splice)
    sim.failing = set()
    sim.remove_everything('keep')
    sim.assert_nothing_left()


def test_an_older_releases_box_is_given_no_other_mode(sim, volume):
    sim.boxes.revision = 2
    binding = sim.bind(sim.create_chain(services=(), mode='passive'), volume)
    faults.assert_error(sim, db.bindings, binding, 'older release')
    assert not sim.boxes.volumes() and not sim.gateways.legs()
