"""A real agent and relay, with a volume of two copies and three witnesses."""

import dataclasses

import pytest

import harness
from storm.rpc import box
from storm.tests.functional.middlebox import support

replace = dataclasses.replace

SIZE = 48 * harness.MIB


@pytest.fixture
def far(middlebox, tmp_path):
    """A second store. Its user is the first one's, with another secret."""
    chap = support.BACKEND[0], 'another-secret'
    with harness.Store(tmp_path, 1, SIZE, chap=chap) as made:
        yield made


@pytest.fixture
def mirrored(volume, tgtd, far):
    near = tgtd.add_target('witness', 8 * harness.MIB, chap=support.BACKEND)
    members = box.Replication(
        name='original',
        replicas=(member('copy', far.volume),),
        witnesses=(member('near', near), member('far', far.witness)),
    )
    return replace(
        volume,
        services=('replicate,timeout=5',),
        key_ref=None,
        key=None,
        replication=members,
    )


def member(name, target):
    secret = target.chap and target.chap[1]
    return box.Member(name=name, url=target.url, secret=secret)


def ordered(volume, **changes):
    return replace(volume, replication=replace(volume.replication, **changes))


def choice(volume, name, **changes):
    members = replace(volume.replication, choice=name, **changes)
    return replace(volume, task=box.Task.CHOOSE, replication=members)


def choose(middlebox, job):
    middlebox.load(job)
    status = middlebox.wait(job, 'done', 'refused', 'failing')
    return status.state, status.unreached


def serve(middlebox, volume, condition=lambda said: said.health == 'healthy'):
    middlebox.load(volume)
    return middlebox.until(
        volume, lambda s: s.replication and condition(s.replication)
    )


def test_a_box_serves_without_a_copy_and_says_when_it_cannot_tell(
    middlebox, mirrored, tgtd, far, target
):
    assert choose(middlebox, choice(mirrored, 'original')) == ('done', ())
    serve(middlebox, mirrored)
    tgtd.kill()
    status = serve(
        middlebox, mirrored, lambda s: s.copy('original').state == 'failed'
    )
    assert status.state == 'serving'
    harness.run_load(support.url(target), 0.1, verify=True)

    middlebox.power_off()
    far.kill()
    tgtd.start()
    middlebox.start()
    status = middlebox.wait(mirrored, 'failing')
    assert status.doubt is box.Doubt.UNPROVEN

    job = choice(mirrored, 'original')
    assert choose(middlebox, job) == ('failing', ('copy', 'far'))
    near = mirrored.replication.witnesses[:1]
    job = choice(mirrored, 'original', witnesses=near)
    assert choose(middlebox, job) == ('done', ('copy',))
    serve(middlebox, ordered(mirrored, witnesses=near, retired=('copy',)))


@pytest.mark.thorough
def test_a_dead_relay_is_replaced_with_no_conductor_and_a_copy_away(
    middlebox, mirrored, tgtd, target, far
):
    choose(middlebox, choice(mirrored, 'original'))
    serve(middlebox, mirrored)
    how = {'verify': True, 'reconnect': True, 'rate': 1000, 'span': '4m'}
    with harness.Load(support.url(target), **how) as load:
        load.wait_for_writes(30)
        far.kill()
        load.wait_for_writes(30)
        [relay] = middlebox.relays()
        relay.kill()
        load.wait_for_writes(30)
        serve(middlebox, mirrored, lambda said: said.health == 'degraded')
        far.start()
        serve(middlebox, mirrored)
        assert load.finish().verified
    assert far.volume.path.read_bytes() == target.path.read_bytes()


@pytest.mark.thorough
def test_a_volume_with_no_copy_left_is_stalled(middlebox, mirrored, tgtd, far):
    choose(middlebox, choice(mirrored, 'original'))
    serve(middlebox, mirrored)
    far.kill()
    tgtd.kill()
    assert middlebox.wait(mirrored, 'stalled').reason.startswith('replicate: ')
    far.start()
    tgtd.start()
    assert serve(middlebox, mirrored).state == 'serving'


@pytest.mark.thorough
def test_orders_reach_a_running_relay_once(middlebox, mirrored, far):
    choose(middlebox, choice(mirrored, 'original'))
    serve(middlebox, mirrored)
    [relay] = middlebox.relays()
    with far.volume.path.open('r+b') as file:
        file.seek(harness.MIB)
        file.write(b'rot')

    said = serve(
        middlebox,
        ordered(mirrored, verify='first'),
        lambda s: s.verification and s.verification.state == 'done',
    ).replication
    assert (said.verification.id, said.verification.differences) == (
        'first',
        1,
    )
    page = middlebox.client.differences(
        middlebox.endpoint, mirrored.binding_id
    )
    assert ([r.offset for r in page.ranges], page.next) == ([harness.MIB], 0)

    def rebuilt(said):
        return said.rebuild_answered == 'one' and said.health == 'healthy'

    order = ordered(mirrored, rebuild=box.Rebuild(id='one', copy='copy'))
    before = serve(middlebox, order, rebuilt).replication
    assert b'rot' not in far.volume.path.read_bytes()
    middlebox.agent.kill()
    middlebox.start()
    assert serve(middlebox, order, lambda said: True).replication == before

    order = ordered(mirrored, rebuild=box.Rebuild(id='two', copy='nobody'))
    said = serve(middlebox, order, lambda s: s.rebuild_answered).replication
    assert 'nobody' in said.rebuild_error
    assert middlebox.relays() == [relay]


@pytest.mark.thorough
def test_an_encrypted_volume_is_formatted_grown_and_erased_on_every_copy(
    middlebox, mirrored, volume, tgtd, target, far
):
    keyed = replace(
        volume,
        services=('encrypt', 'replicate'),
        replication=mirrored.replication,
    )
    # A conductor leaves out the other services, and has the key kept.
    job = choice(replace(keyed, services=('replicate',)), 'original')
    assert choose(middlebox, job) == ('done', ())
    assert middlebox.run(keyed, box.Task.FORMAT).state == 'done'
    size = serve(middlebox, keyed).size
    assert support.opens(far.volume.path, volume.key)

    tgtd.grow(target, 2 * SIZE)
    far.tgtd.grow(far.volume, 2 * SIZE)
    grown = replace(keyed, rescans=1)
    middlebox.load(grown)
    assert middlebox.until(grown, lambda s: s.rescanned).size == size + SIZE

    assert middlebox.run(keyed, box.Task.ERASE).state == 'done'
    assert not support.opens(far.volume.path, volume.key)


@pytest.mark.parametrize(
    'services, error',
    [
        (('encrypt', 'replicate,rebuild-rate=8M'), None),
        (('replicate,timeout=soon',), 'timeout'),
        (('encrypt', 'replicate,only=/etc'), 'only='),
    ],
)
@pytest.mark.thorough
def test_options_are_tried_with_no_members(middlebox, services, error):
    trial = box.Trial(services=services)
    middlebox.load(trial=trial)
    verdict = harness.wait_for(
        lambda: middlebox.status().verdict_on(trial), 'a verdict'
    )
    assert error in verdict.error if error else verdict.error is None
