"""A real agent and relay, with ``dedup`` and ``disperse``."""

import dataclasses
import random

import pytest

import harness
from storm.agent.middlebox import memory
from storm.rpc import box
from storm.rpc import box_client
from storm.tests.functional.middlebox import stored
from storm.tests.functional.middlebox import support

replace = dataclasses.replace
thorough = pytest.mark.thorough

DISPERSE = 'disperse,parity=1'
STACKS = [
    (DISPERSE,),
    ('dedup',),
    ('encrypt', DISPERSE),
    ('dedup', 'encrypt'),
    ('dedup', DISPERSE),
    ('dedup', 'encrypt', DISPERSE),
]


def forget(store):
    """Lose all that the box knew of what it did."""
    store.box.load()
    harness.wait_for(lambda: not store.box.status().volumes, 'an empty box')


@pytest.mark.parametrize(
    'services',
    [STACKS[4], *(pytest.param(s, marks=thorough) for s in STACKS[:4])],
    ids='+'.join,
)
def test_only_an_unused_store_passes_for_a_finished_format(store, services):
    store.stack(*services)
    assert store.run(box.Task.CHECK).state == 'refused'
    for _ in range(2):
        assert store.run(box.Task.FORMAT).state == 'done'
        forget(store)
    status = store.serve()
    assert status.store.services == tuple(
        name for name in box.STORE_SERVICES if name in '+'.join(services)
    )
    stored.write(store.first, 7)

    # A key shows that the store is this binding's own.
    again = store.run(box.Task.FORMAT)
    assert again.state == ('done' if 'encrypt' in services else 'refused')
    assert store.run(box.Task.CHECK).state == 'done'
    store.serve()
    stored.expect(store.first, 7)

    for _ in range(2):
        assert store.run(box.Task.ERASE).state == 'done'
        forget(store)
    assert store.run(box.Task.CHECK).state == 'refused'
    assert store.run(box.Task.FORMAT).state == 'done'


@thorough
@pytest.mark.parametrize('services', STACKS, ids='+'.join)
def test_the_size_follows_the_bound_volume(store, services):
    before = store.stack(*services).start().size
    for target in store.targets.values():
        store.tgtd.grow(target, 4 * stored.SIZE)
    store.first = replace(store.first, rescans=1)
    after = store.serve(until=lambda status: status.rescanned).size
    if DISPERSE in services:
        header = 16 * harness.MIB * (services[0] == 'encrypt')
        assert after == 4 * stored.SIZE - header
    assert before <= stored.SIZE < 2 * stored.SIZE < after <= 4 * stored.SIZE
    stored.write(store.first, 9, after - (256 << 10))


@thorough
@pytest.mark.parametrize('services', STACKS[::5], ids='+'.join)
def test_what_is_imported_exports_whole(store, services):
    data = random.Random(1).randbytes(4 * harness.MIB) * 2
    source = store.tgtd.add_target('source', len(data))
    source.path.write_bytes(data)
    out = store.tgtd.add_target('out', stored.SIZE)
    assert store.stack(*services).run(box.Task.FORMAT).state == 'done'
    for direction, plain in ('import', source), ('export', out):
        copy = box.Copy(direction=direction, url=plain.url)
        job = replace(store.first, task=box.Task.COPY, copy=copy)
        store.box.load(job)
        assert store.box.wait(job, 'done', 'refused').state == 'done'
    assert out.path.read_bytes() == data.ljust(stored.SIZE, b'\0')


def test_a_member_is_verified_and_replaced(store):
    said = store.stack(DISPERSE).start().dispersal
    assert (said.health, said.parity) == ('healthy', 1)
    stored.write(store.first, 7)
    relay = store.relay_of(store.first)
    assert 'secret' not in ' '.join(relay.cmdline())

    store.order(verify='v', rebuild=box.Rebuild(id='r', copy='nobody'))
    said = store.serve(
        until=lambda s: (
            s.dispersal.rebuild_answered
            and s.dispersal.verification.state == 'done'
        )
    ).dispersal
    assert 'nobody' in said.rebuild_error
    assert (said.verification.id, said.verification.lost_blocks) == ('v', 0)
    assert store.relay_of(store.first) == relay

    further = *store.first.dispersal.further, store.member('d')
    store.order(further=further, retired=('a',), verify=None, rebuild=None)
    status = store.serve(
        until=lambda s: s.dispersal.member('a').state == 'retired'
    )
    assert status.dispersal.member('d').state == 'in-sync'
    assert status.store.health == 'healthy'
    stored.expect(store.first, 7)


@thorough
def test_a_store_is_degraded_and_then_stalled(store, tmp_path):
    chap = 'far', 'the-secret-of-far'
    store.stack(DISPERSE)
    with harness.Store(tmp_path, 1, stored.SIZE, chap=chap) as far:
        member = box.Member(name='far', url=far.volume.url, secret=chap[1])
        store.order(further=(store.first.dispersal.further[0], member))
        store.start()
        far.kill()
        status = store.until(lambda s: s.store.health == 'degraded')
        assert status.dispersal.member('far').state == 'failed'
        stored.write(store.first, 7)
        store.tgtd.kill()
        status = store.box.wait(store.first, 'stalled')
        assert status.reason.startswith('disperse: ')
        far.start()
        store.tgtd.start()
        store.until(lambda s: s.store.health == 'healthy')
        stored.expect(store.first, 7)


@thorough
def test_dedup_tells_what_it_saves_and_when_it_is_full(store):
    store.stack('dedup,size=1G,index-memory=64G').start()
    words = store.relay_of(store.first).cmdline()
    share = int(words[words.index('--insight-memory') + 1])
    assert share == memory.default_limit() // 4
    stored.write(store.first, 7)
    store.until(lambda s: s.store.bytes_saved == (256 - 4) << 10)
    store.call('take_snapshot', 'early')
    with pytest.raises(box_client.Refused, match='not dispersed'):
        store.call('leakage', 'm')

    noise = store.box.directory / 'noise'
    noise.write_bytes(random.Random(1).randbytes(stored.SIZE))
    fill = 'qemu-img', 'convert', '-n', '-O', 'raw', noise
    assert harness.run(*fill, stored.url(store.first), check=False).returncode
    assert store.until(lambda s: s.store.full).store.health == 'degraded'
    # An operator's alert goes by these.
    store.until(lambda s: s.store.bytes_used > 0.95 * s.store.bytes_capacity)


@thorough
def test_leakage_is_measured_for_each_who_asks(store, tmp_path):
    store.stack('encrypt', DISPERSE).start()
    (tmp_path / 'files').mkdir()
    (tmp_path / 'files/one').write_bytes(random.Random(1).randbytes(40960))
    image = tmp_path / 'image'
    harness.run('mkfs.ext4', '-b4096', '-d', tmp_path / 'files', image, '16M')
    copy = 'qemu-img', 'convert', '-n', '-O', 'raw', image
    harness.run(*copy, stored.url(store.first))
    store.call('take_snapshot', 's')
    clone = store.clone('s')

    def all_are_answered():
        found = [
            store.call('leakage', 'one'),
            store.call('leakage', 'two'),
            store.call('leakage', 'one', on=clone),
        ]
        return all(found) and found

    first, _, cloned = harness.wait_for(all_are_answered, 'the measurements')
    assert (first.basis, first.files, first.bytes) == ('placement', 1, 40960)
    assert [row.files_ppb for row in first.rows] == [0, 10**9, 10**9]
    assert first.encrypted and cloned.encrypted and cloned.basis == 'blocks'


@thorough
@pytest.mark.parametrize(
    'services, error',
    [
        (('dedup,size=1T', 'encrypt', 'disperse,parity=2'), None),
        (('disperse,block-size=6K',), 'block-size'),
        (('encrypt', 'dedup'), 'needs plaintext'),
    ],
)
def test_options_are_tried_with_no_members(middlebox, services, error):
    trial = box.Trial(services=services)
    middlebox.load(trial=trial)
    verdict = harness.wait_for(
        lambda: middlebox.status().verdict_on(trial), 'a verdict'
    )
    assert error in verdict.error if error else verdict.error is None


@thorough
def test_a_wrong_key_erases_nothing(store):
    store.stack('encrypt', DISPERSE).start()
    stored.write(store.first, 7)
    wrong = replace(store.first, key_ref='other', key=support.new_key())
    for task in box.Task.ERASE, box.Task.FORMAT:
        assert store.box.run(wrong, task).state == 'refused'
    store.serve()
    stored.expect(store.first, 7)
