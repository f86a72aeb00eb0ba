import collections
import dataclasses
import json
import pathlib
import sys

import pytest

from benchmarks import __main__ as command
from benchmarks import database
from benchmarks import measure
from benchmarks import misclassified
from benchmarks import parts
from benchmarks import published
from benchmarks import results
from benchmarks import targets
import harness
from harness import referee

BENCH = pathlib.Path(__file__).parents[1] / 'bench'


def results_of(iops, p99_us=100, pss_mib=10):
    """Take each load's IOPS by path, as one figure or one for each round."""
    samples = [
        measure.Sample(
            round=number,
            load=load,
            path=path,
            iops=value,
            p50_us=1,
            p99_us=p99_us if path == 'relay' else 100,
            cpu_us=1,
            pss_mib=pss_mib,
            noise=0,
        )
        for load, by_path in iops.items()
        for path, rounds in by_path.items()
        for number, value in enumerate(
            rounds if isinstance(rounds, list) else [rounds], 1
        )
    ]
    paths = list(dict.fromkeys(sample.path for sample in samples))
    return results.Results(paths, list(iops), samples)


def missed(checks):
    return [check.target for check in checks if not check.met]


def test_the_relay_meets_its_targets_at_their_limits():
    iops = {
        '4k:32': {'relay': 180, 'haproxy': 200, 'qemu': 100},
        '256k:8': {'relay': 300, 'haproxy': 269, 'qemu': 100},
    }

    checks = list(targets.relay(results_of(iops, p99_us=120, pss_mib=64)))

    assert len(checks) == 8
    assert missed(checks) == []


def test_the_relay_misses_its_targets_past_their_limits():
    # The arithmetic mean of the shares of HAProxy is above 1.
    iops = {
        '4k:32': {'relay': 179, 'haproxy': 200, 'qemu': 100},
        '256k:8': {'relay': 299, 'haproxy': 269, 'qemu': 100},
    }

    found = results_of(iops, p99_us=121, pss_mib=64.1)

    assert missed(targets.relay(found)) == [
        'geometric mean of relay / haproxy >= 1',
        '4k:32 relay / haproxy >= 0.9',
        '4k:32 p99 of relay / haproxy <= 1.2',
        '256k:8 p99 of relay / haproxy <= 1.2',
        '4k:32 relay / qemu >= 1.8',
        '256k:8 relay / qemu >= 3',
        'peak PSS of the relay in MiB <= 64',
    ]


def test_a_chain_is_held_against_the_baseline_of_each_link():
    speeds = {'chain': 94, 'direct': 100, 'tcp-hop': 90}

    found = results_of(dict.fromkeys(targets.CHAIN_BASELINES, speeds))

    assert missed(targets.chain(found)) == [
        '256k:8@250mbit chain / direct >= 0.95'
    ]


def test_the_monitor_is_held_to_each_of_its_targets():
    speeds = {'monitor': 92, 'bare': 100}
    found = results_of(dict.fromkeys(targets.MONITOR_SHARES, speeds))
    extras = {
        'files': [1_000_000],
        'index_seconds': [4, 5.1, 6],
        'bytes_per_file': [200],
        'alert_seconds': [0.1, 0.1, 1.1],
    }

    checks = targets.monitor(dataclasses.replace(found, extras=extras))

    assert missed(checks) == [
        '4k:1 monitor / bare >= 0.95',
        '4k:32 monitor / bare >= 0.95',
        '256k:8 monitor / bare >= 0.95',
        'seconds to index 1,000,000 files <= 5',
        'longest delay of an alert in seconds <= 1',
    ]


def test_copies_are_held_to_their_targets_with_either_record():
    iops = {
        load: {'one': 100, 'state': 100 * limit, 'witnesses': 100 * limit - 1}
        for load, limit in targets.REPLICATE_SHARES.items()
    }
    extras = {
        'pause_seconds_state': [0.1, 0.1, 1.1],
        'pause_seconds_witnesses': [0.9],
    }

    found = dataclasses.replace(results_of(iops), extras=extras)

    assert missed(targets.replicate(found)) == [
        'longest pause in seconds, state <= 1',
        '4k:32:read@200mbit witnesses / one >= 2.7',
        '256k:32:read@200mbit witnesses / one >= 2.7',
        '4k:32:write@200mbit witnesses / one >= 0.95',
        '256k:32:write@200mbit witnesses / one >= 0.95',
    ]


def test_a_database_is_compared_by_round_and_by_half():
    extras = collections.defaultdict(
        lambda: [0] * 4, one_tps=[10, 20, 40, 50], three_tps=[20, 30, 120, 25]
    )

    table = database.table(results.Results([], [], [], extras))

    assert '| 2.50 (2.00-3.00) | 1.00 (0.50-1.50) |' in table


def test_figures_gathered_in_a_defaultdict_are_saved(tmp_path, monkeypatch):
    part = dataclasses.replace(
        parts.MISCLASSIFIED,
        comparison=lambda found: '',
        checks=lambda found: [],
        extras=lambda *_: collections.defaultdict(list, blocks=[7]),
    )
    monkeypatch.setattr(parts, 'MISCLASSIFIED', part)
    monkeypatch.setattr(command.signal, 'signal', lambda *_: None)
    options = ['--unpinned', '--parts=misclassified', f'--output={tmp_path}']
    monkeypatch.setattr(sys, 'argv', ['bench', *options])

    assert command.main() == 0

    [run] = json.loads((tmp_path / 'results.json').read_text())['runs']
    assert run['extras'] == {'blocks': [7]}


def test_paths_are_compared_within_a_round():
    found = results_of(
        {'4k:1': {'relay': [50, 100, 400], 'haproxy': [100, 50, 800]}}
    )

    assert found.share('relay', 'haproxy', '4k:1') == pytest.approx(0.5)


def test_the_modes_are_shown_beside_the_published_figures():
    speeds = {'direct': 100, 'forward': 80, 'passive': 60, 'active': 40}
    found = results_of(dict.fromkeys(published.LOADS, speeds))

    lines = published.table(found).splitlines()

    cells = ([c.strip() for c in line.split('|')[1:-1]] for line in lines)
    rows = {row[0]: row[1:] for row in cells if row}
    assert rows['active / forward'] == ['0.50 (0.50-0.50)'] * 8
    assert rows['active / forward, published'][3:5] == ['1.14', '1.06']
    assert rows['forward / direct, published'][3:5] == ['0.82', '']


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """Run it briefly, and return the runs that it recorded."""
    monkeypatch.setenv('STORM_PYTHON', sys.executable)

    def run(*options):
        # Whether a target is met depends on the machine, so is not judged.
        printed = harness.run(
            *(BENCH, '--seconds=0.05', f'--output={tmp_path}', *options),
            check=False,
            timeout=900,
        )
        assert 'targets are met' in printed.stdout, printed.stderr
        return json.loads((tmp_path / 'results.json').read_text())['runs']

    return run


def is_png(path):
    return path.read_bytes().startswith(b'\x89PNG')


def test_every_path_of_the_relay_carries_a_load(bench, tmp_path):
    (run,) = bench('--pinned', '--rounds=2', '--loads', '4k:1', '256k:8')

    samples = run['samples']
    assert len({(s['round'], s['load'], s['path']) for s in samples}) == 16
    assert all(sample['iops'] > 0 for sample in samples)
    assert is_png(tmp_path / 'iops.png')


@pytest.mark.thorough
def test_chains_cross_the_switch_twice_on_shaped_links(bench, tmp_path):
    chain, modes = bench(
        '--unpinned', '--rounds=1', '--parts', 'chain', 'modes'
    )

    assert (len(chain['samples']), len(modes['samples'])) == (9, 32)
    for sample in chain['samples']:
        assert (sample['cpu_us'] > 0) == (sample['path'] != 'direct')
        if sample['load'].endswith('250mbit'):
            # The link carries 119 such commands a second in each direction.
            assert sample['iops'] < 300
    for sample in chain['samples'] + modes['samples']:
        # What is sent again, and the box agent's calls, can only add to it.
        if sample['path'] != 'direct':
            assert sample['passes'] > 1.9
    assert is_png(tmp_path / 'modes.png')


@pytest.mark.thorough
def test_the_monitor_sees_its_loads_and_alerts(bench, tmp_path):
    (run,) = bench(
        '--unpinned', '--rounds=1', '--parts=monitor', '--files=2000'
    )

    assert len(run['samples']) == 10
    assert all(sample['iops'] > 0 for sample in run['samples'])
    assert len(run['extras']['index_seconds']) == 1
    assert len(run['extras']['alert_seconds']) == 2
    assert is_png(tmp_path / 'monitor.png')


@pytest.mark.thorough
def test_copies_carry_their_loads_and_a_database(bench, tmp_path):
    copies, mariadb = bench('--rounds=1', '--parts', 'replicate', 'database')

    assert (copies['pinned'], copies['judged']) == (False, True)
    assert len(copies['samples']) == 27
    for sample in copies['samples']:
        if sample['load'] == '256k:32:write@200mbit':
            assert 0 < sample['iops'] < 100  # A store takes 95 a second.
    assert [len(each) for each in copies['extras'].values()] == [3, 3]
    assert len(mariadb['extras']['three_timeline']) == 2
    assert is_png(tmp_path / 'database.png')


def test_a_store_misses_its_targets_past_their_limits():
    speeds = {'disperse': 94, 'direct': 100, 'bare': 118}
    found = results_of(dict.fromkeys(targets.DISPERSE_SHARES, speeds))
    assert len(missed(targets.disperse(found))) == 3

    counts = {'store-0': 100, 'store-1': 91, 'store-10': 120, 'store-100': 90}
    assert missed(targets.snapshots(results_of({'4k:1:read': counts}))) == [
        '4k:1:read latency, 100 snapshots <= 1.1'
    ]


@pytest.mark.thorough
def test_stores_carry_their_loads_and_leak_what_they_say(bench, tmp_path):
    dispersed, snapshots, leakage = bench(
        *('--unpinned', '--rounds=1', f'--tree={BENCH.parent}'),
        *('--parts', 'disperse', 'snapshots', 'leakage'),
    )

    samples = dispersed['samples'] + snapshots['samples']
    assert len(samples) == 24 + 16
    assert all(sample['iops'] > 0 for sample in samples)
    assert leakage['extras']['file_count'][0] > 50
    assert leakage['extras']['files_that_differ'] == [0]
    assert is_png(tmp_path / 'snapshots.png')
    assert is_png(tmp_path / 'leakage.png')


@pytest.mark.thorough
def test_ten_clones_read_their_base_once_with_a_cache(bench):
    [clones] = bench('--unpinned', '--rounds=1', '--parts', 'clones')

    assert clones['extras']['undelayed: no cache bases'][0] >= 10
    assert [check['met'] for check in clones['checks']] == [True, True]


@pytest.mark.thorough
def test_classes_spare_a_join_its_seeks(bench, tmp_path):
    [join] = bench('--unpinned', '--parts', 'join')

    [theirs], [ours] = (
        join['extras'][f'by key, undelayed: {policy} seeks']
        for policy in ('lru', 'insight')
    )
    assert theirs > 1000 > 10 * ours
    assert is_png(tmp_path / 'join.png')


def test_a_late_class_does_not_excuse_a_misclassified_write(tmp_path):
    judging = referee.Referee(tmp_path)
    (tmp_path / 'referee.log').write_text(
        'write 0 4096 4 0 mail\n'
        'write 4096 4096 5 0 mail\n'
        'classify 4096 4096 4 0 -\n'
        'write 8192 4096 0 0 mail\n'
        'write 12288 4096 4 0 -\n'
        'write 12288 4096 5 0 -\n'
        'read 0 4096 5 0 mail\n'
    )
    assert misclassified.judge(judging.passages()) == {
        'data': 3,
        'missed': 1,
        'unsized': 1,
        'others': 2,
        'mistaken': 1,
    }
