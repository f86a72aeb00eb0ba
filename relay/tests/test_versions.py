"""Snapshots, clones and rollback, as commands to a relay with a store."""

import json
import random

import dispersed
from dispersed import noise
import pytest
import versioned
from versioned import read
from versioned import write

import harness

thorough = pytest.mark.thorough
SIZE = 40 << 10
OLD, NEW, NEWER = (noise(SIZE, seed) for seed in range(3))


def test_versions_form_a_tree_and_each_order_can_be_repeated(versions):
    orders = 'snapshot a', 'clone x a', 'snapshot b', 'snapshot c x'
    with versions.volume.served() as relay:
        for order in orders:
            assert [versions.do(order)['changed'] for _ in 'ab'] == [1, 0]
        assert versions.tree() == ['a', ' b', '  main', ' c', '  x']
        shown = versions.do('version c')
        assert (shown['kind'], shown['origin']) == ('snapshot', 'x')
        before = versions.do('versions')['revision']
        assert versions.volume.status()['revision'] == before

        assert [versions.do('delete a')['changed'] for _ in 'ab'] == [1, 0]
        listing = versions.do('versions')
        assert listing['revision'] != before
        assert [e['version'] for e in relay.events('snapshot')] == list('abc')

        relay.stop()
        relay.start()
        assert versions.do('versions') == listing
        assert versions.tree() == ['b', ' main', 'c', ' x']


def test_bad_orders_are_refused_and_change_nothing(versions):
    cases = {
        'snapshot': 'snapshot takes NAME [VOLUME]',
        'snapshot a b c': 'snapshot takes NAME [VOLUME]',
        'snapshot a/b': 'letters, digits',
        f'snapshot {"n" * 64}': 'at most 63 characters',
        'snapshot b a': "'a' is not a volume",
        'snapshot a x': "has a version 'a' already",
        'clone y main': "'main' is not a snapshot",
        'clone y gone': "no version 'gone'",
        'delete main': 'must stay',
        'grow main 1T': 'its size is size=',
        'grow x 4K': 'cannot shrink',
        'grow x 1.5G': 'not a whole number',
        'grow x 99999999T': 'not a whole number',
        'rollback main a': 'takes VOLUME SNAPSHOT GENERATION',
        'rollback main a 0': "the next generation of 'main' is 1, not 0",
        'rollback main a 2': "the next generation of 'main' is 1, not 2",
        'rollback main x 1': "'x' is not a snapshot",
        'rollback a a 1': "'a' is not a volume",
        'version gone': "no version 'gone'",
        'versions -1': 'not a whole number',
        'branch': 'the actions are',
    }
    with versions.volume.served():
        versions.do('snapshot a', 'clone x a')
        before = versions.listed()
        for order, reason in cases.items():
            assert reason in versions.refusal(order), order
        assert versions.listed() == before


def test_a_relay_serves_the_version_that_it_is_told_to(versions):
    volume = versions.volume
    with volume.served() as relay:
        write(relay.url, OLD)
        versions.do('snapshot a')
        write(relay.url, NEW)
        usual = versioned.serial(relay.url)
    with volume.served('version=a') as relay, volume.session() as session:
        assert session.read(0, SIZE // 512) == OLD
        assert dispersed.write_result(session, 0, NEW).sense >> 16 == 0x07
        assert versioned.serial(relay.url) != usual
        assert 'in use' in versions.refusal('delete a')
    assert "no version 'b'" in volume.refusal(options=['version=b'])


def test_a_rollback_waits_until_no_initiator_can_have_a_cache(versions):
    volume = versions.volume
    volume.above = (f'--reservations-file={volume.directory}/reservations',)
    with volume.served() as relay:
        write(relay.url, OLD)
        versions.do('snapshot a')
        write(relay.url, NEW)
        versions.do('snapshot b')
        before = versioned.serial(relay.url)

        with volume.session():
            reason = versions.refusal('rollback main a 1')
            assert reason == "'main' is in use: iqn.test:raw is logged in"
        harness.wait_for(
            lambda: not relay.control('status')['sessions'], 'EOF'
        )
        assert 'without logging out' in versions.refusal('rollback main a 1')
        assert read(relay.url, SIZE) == NEW

        versions.roll_back_served('main a 1')
        assert read(relay.url, SIZE) == OLD
        assert versioned.serial(relay.url) != before
        assert versions.tree() == ['a', ' main', ' b']

        # A repeat neither stops the relay nor undoes a later write.
        write(relay.url, NEWER)
        assert not versions.do('rollback main a 1')['changed']
        assert 'is 2, not 1' in versions.refusal('rollback main b 1')
        assert read(relay.url, SIZE) == NEWER


@thorough
def test_an_initiator_with_no_account_left_holds_up_no_rollback(versions):
    with versions.volume.served() as relay:
        versions.do('snapshot a')
        with versions.volume.session():
            assert relay.control('set-accounts', accounts=[])['ok']
        versions.roll_back_served('main a 1')


@thorough
def test_a_rollback_under_encrypt_and_monitor(versions, encrypt, tmp_path):
    volume = versions.volume
    volume.above = '--service=monitor,watch=/'
    if versions.service == 'dedup':
        volume.above, volume.below = (volume.above,), [encrypt[1]]
    else:
        volume.above = volume.above, *encrypt
    volume.act('--format', '--force')

    with volume.served() as relay:
        with harness.Disk(relay.url, tmp_path) as disk:
            disk.mkfs()
            (disk.mount() / 'kept').write_bytes(OLD)
            disk.sync()
            versions.do('snapshot a')
            (disk.root / 'kept').rename(disk.root / 'ransom')
            disk.unmount()
            assert 'is logged in' in versions.refusal('rollback main a 1')
        assert relay.control('set-accounts', accounts=[])['ok']
        versions.roll_back_served('main a 1')
        with harness.Disk(relay.url, tmp_path) as disk:
            assert (disk.mount() / 'kept').read_bytes() == OLD
            assert not (disk.root / 'ransom').exists()
            disk.unmount()
            harness.run('e2fsck', '-fn', disk.path)
        assert '/kept' in [event['path'] for event in relay.events('read')]


@thorough
def test_the_longest_list_comes_in_pages_that_fit_an_answer(three):
    versions = versioned.Versions(three, 'disperse')
    names = [f'{number:063}' for number in range(2046)]
    with three.served():
        versions.do(*(f'snapshot {name}' for name in names))
        assert 'which is the limit' in versions.refusal('snapshot more')
        assert len(json.dumps(versions.do('versions 1900'))) < 64 << 10
        assert [v['name'] for v in versions.listed()] == [*names, 'main']


@pytest.mark.parametrize('seed', [0, pytest.param(1, marks=thorough)])
def test_random_orders_leave_what_a_model_says(versions, seed):
    """Each version's content and parent, by way of its export."""
    draw = random.Random(seed)
    content, parents, generations = {'main': bytes(SIZE)}, {'main': ''}, {}

    def url_of(name):
        return relay.url if name == 'main' else versions.export(name)[0]

    def step(new):
        volume = draw.choice([n for n in content if n[0] != 's'])
        data = draw.randbytes(4608)
        offset = draw.randrange(0, SIZE - len(data), 512)
        write(url_of(volume), data, offset)
        old = content[volume]
        content[volume] = old[:offset] + data + old[offset + len(data) :]
        versions.export()

        snapshots = [name for name in content if name[0] == 's']
        source, chance = snapshots and draw.choice(snapshots), draw.random()
        if not source or chance < 0.4:
            versions.do(f'snapshot s{new} {volume}')
            content[f's{new}'] = content[volume]
            parents[f's{new}'], parents[volume] = parents[volume], f's{new}'
        elif chance < 0.6 or (chance < 0.85 and volume == 'main'):
            versions.do(f'clone v{new} {source}')
            content[f'v{new}'], parents[f'v{new}'] = content[source], source
        elif chance < 0.85:
            generations[volume] = generations.get(volume, 0) + 1
            versions.do(f'rollback {volume} {source} {generations[volume]}')
            content[volume], parents[volume] = content[source], source
        else:
            versions.do(f'delete {source}')
            del content[source]
            heir = parents.pop(source)
            parents.update(
                {n: heir for n, p in parents.items() if p == source}
            )

    with versions.volume.served() as relay:
        for number in range(30):
            step(number)
        assert generations
        assert {v['name']: v['parent'] for v in versions.listed()} == parents
        for name, data in content.items():
            assert read(url_of(name), SIZE) == data, name


# ---- The offline check ----


def check(volume, *options):
    """Return the exit status, the last line, and the events by type."""
    path = volume.directory / 'check.events'
    path.write_text('')
    arguments = '--check', '--events', path, *volume.arguments(*options)
    result = harness.run_relay(*arguments, volume.backend, check=False)
    events = {}
    for event in map(json.loads, path.read_text().splitlines()):
        events.setdefault(event['type'], []).append(event)
    return result.returncode, result.stderr.rstrip().split('\n')[-1], events


def spoil(volume, block):
    """Spoil the place of a block, and return the name of its member."""
    for name, target in volume.members.items():
        with target.path.open('r+b') as image:
            # The journal, which may have a copy, lies before it.
            if (offset := image.read().rfind(block)) % 4096 == 0:
                image.seek(offset)
                image.write(b'spoiled')
                return name
    raise AssertionError('no member has the block')


def test_a_check_names_what_is_lost_even_in_a_snapshot(deduped):
    with deduped.served() as relay:
        write(relay.url, OLD)
        versioned.Versions(deduped, 'dedup').do('snapshot a')
        write(relay.url, NEW)
    status, _, events = check(deduped)
    assert (status, events['inspected'][0]['verdict']) == (0, 'sound')

    for offset in 8192, 12288, 32768:
        spoil(deduped, OLD[offset : offset + 4096])
    before = deduped.save()
    status, line, events = check(deduped)
    assert status == 1 and 'dedup: 3 of ' in line and 'cannot be read' in line
    assert [
        (e['version'], e['offset'], e['length']) for e in events['lost']
    ] == [
        ('a', 8192, 8192),
        ('a', 32768, 4096),
    ]
    assert check(deduped, 'check=open')[0] == 0
    assert deduped.save() == before


@thorough
def test_a_check_tells_of_damage_that_parity_covers(three):
    with three.served() as relay:
        write(relay.url, OLD)
    name = spoil(three, OLD[:4096])
    status, line, events = check(three)
    [summary] = events['inspected']
    assert (status, summary['verdict']) == (0, 'degraded')
    assert summary['damaged_blocks'] and not summary['lost_blocks']
    assert [event['name'] for event in events['member-damaged']] == [name]
    assert 'degraded' in line

    del three.members[name]
    status, _, events = check(three)
    assert (status, events['inspected'][0]['failed_members']) == (0, 1)
