import json
import pathlib
import sys

import pytest

from benchmarks import measure
from benchmarks import results
import harness

BENCH = pathlib.Path(__file__).parents[1] / 'bench'


def results_of(pss_mib=10, **iops_by_round):
    samples = [
        measure.Sample(number, '4k:1', path, iops, 1, 1, 1, pss_mib, 0)
        for path, rounds in iops_by_round.items()
        for number, iops in enumerate(rounds, 1)
    ]
    return results.Results(list(iops_by_round), ['4k:1'], samples)


def missed(found):
    return [check.target for check in found.checks() if not check.met]


def test_targets_are_met_at_their_limits():
    found = results_of(64, relay=[90], haproxy=[100], qemu=[89])

    assert len(found.checks()) == 3
    assert missed(found) == []


def test_targets_are_missed_past_their_limits():
    found = results_of(64.1, relay=[89], haproxy=[100], qemu=[89])

    assert missed(found) == [
        '4k:1 relay / haproxy >= 0.9',
        '4k:1 relay / qemu > 1',
        'relay peak PSS <= 64 MiB',
    ]


def test_paths_are_compared_within_a_round():
    found = results_of(relay=[50, 100, 400], haproxy=[100, 50, 800])

    assert found.checks()[0].measured == pytest.approx(0.5)


def test_every_path_carries_a_load(tmp_path, monkeypatch):
    monkeypatch.setenv('STORM_PYTHON', sys.executable)

    # Whether a target is met depends on the machine, so that is not judged.
    printed = harness.run(
        *(BENCH, '--rounds=2', '--seconds=0.1', '--loads', '4k:1', '256k:8'),
        f'--output={tmp_path}',
        check=False,
    )

    assert 'This is only a trial' in printed.stdout, printed.stderr
    samples = json.loads((tmp_path / 'results.json').read_text())['samples']
    assert len({(s['round'], s['load'], s['path']) for s in samples}) == 16
    assert all(sample['iops'] > 0 for sample in samples)
    assert (tmp_path / 'iops.png').read_bytes().startswith(b'\x89PNG')
