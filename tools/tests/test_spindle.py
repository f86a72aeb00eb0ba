import time

import pytest

import harness

MIB = harness.MIB


@pytest.fixture
def disks(tmp_path):
    with harness.private_network(), harness.SpinningDisks(tmp_path) as daemon:
        yield daemon


def run(disk, *commands):
    """Return what the commands made the disk do."""
    before = disk.counters()
    options = (f'--cmd={command}' for command in commands)
    harness.run('qemu-io', '-fraw', '-twriteback', *options, disk.url)
    return disk.counters() - before


def test_only_a_command_that_starts_elsewhere_seeks(disks):
    disk = disks.add_disk('disk', delayed=False)
    stream = (f'aio_read {number * 64}k 64k' for number in range(64))
    done = run(disk, *stream, 'aio_flush')
    assert (done.reads, done.bytes_read, done.seeks) == (64, 4 * MIB, 0)

    done = run(
        disk,
        'write -P7 4M 4k',
        'write 4104k 4k',
        'write 32M 4k',
        'read -P7 4M 4k',
    )
    assert (done.writes, done.bytes_written) == (3, 3 * 4096)
    assert (done.seeks, done.short_seeks, done.flushes) == (3, 1, 1)
    assert done.busy_ns / 1e9 == pytest.approx(
        3 * 0.008 + 4 * 4096 / 120e6, abs=1e-6
    )


def test_each_disk_has_a_head_of_its_own(disks):
    one, other = disks.add_disk('one'), disks.add_disk('other')
    assert run(one, 'read 0 4k').seeks == 0
    assert run(other, 'read 8M 4k').seeks == 1
    assert run(one, 'read 4k 4k').seeks == 0
    assert (one.counters().reads, other.counters().reads) == (2, 1)


def test_a_queue_does_not_make_it_faster_than_the_model(disks):
    disk = disks.add_disk('disk')
    began = time.monotonic()
    scattered = (f'aio_read {2 * number + 1}M 4k' for number in range(30))
    done = run(disk, *scattered, 'aio_flush')
    assert done.seeks == 30
    assert time.monotonic() - began >= 30 * 0.008


@pytest.mark.thorough
def test_it_counts_but_does_not_wait_while_undelayed(disks):
    disk = disks.add_disk('disk', 256 * MIB)
    with disk.undelayed():
        # By the model, this would outlast the harness's patience.
        harness.run(
            *('qemu-img', 'bench', '-fraw', '-s512', '-S1M', '-c30000'),
            disk.url,
        )
    assert disk.counters().seeks > 29000
    assert disk.delayed
