"""The view's journal follower, on what Linux and e2fsprogs write.

unit/journal.c tests how it follows writes.
"""

import os
import random
import re

import layouts
import pytest

import harness

MAGIC = bytes.fromhex('c03b3998')


def debugfs(image, *commands):
    script = image.with_name('script')
    script.write_text('\n'.join(commands))
    return harness.run('debugfs', '-w', '-f', script, image).stdout


@pytest.fixture
def replay(built, tmp_path):
    """Replay a copy of an image. Returns the copy, and what was in the log."""

    def run(image, block):
        journal, copy = tmp_path / 'journal', tmp_path / 'replayed'
        harness.run('cp', image, copy)
        harness.run('debugfs', '-R', f'dump <8> {journal}', image)
        program = built / 'unit' / 'replay'
        result = harness.run(program, journal, str(block), copy, image)
        return copy, result.stdout.splitlines()

    return run


def assert_as_e2fsprogs_replays(image, copy, block):
    """They may differ in the two superblocks, which a replay marks clean."""
    journal = int(debugfs(image, 'bmap <8> 0').split()[-1])
    debugfs(image, 'journal_run')
    ours, theirs = copy.read_bytes(), image.read_bytes()
    differing = {
        at // block
        for at in range(0, len(ours), block)
        if ours[at : at + block] != theirs[at : at + block]
    }
    assert differing <= {1024 // block, journal}


def sync(path):
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


@pytest.mark.parametrize(
    'block, features, mount',
    [
        (4096, 'metadata_csum,64bit', 'data=ordered'),
        (1024, 'metadata_csum,^64bit', 'data=journal,journal_async_commit'),
        (1024, '^metadata_csum,^64bit', 'data=journal'),
        (1024, '^metadata_csum,64bit', 'data=journal,journal_checksum'),
    ],
)
def test_what_linux_leaves_at_a_power_cut(
    volume, replay, tmp_path, block, features, mount
):
    generator = random.Random(1)
    with harness.Disk(volume.url, tmp_path) as disk:
        disk.mkfs(f'-t ext4 -b {block} -O {features} -J size=4', '16M')
        root = disk.mount(mount)
        for number in range(60):  # With its data, this goes round the ring.
            directory = root / str(number)
            directory.mkdir()
            content = MAGIC + generator.randbytes(100_000)
            (directory / 'file').write_bytes(content)
            sync(directory / 'file')
            if number % 3:
                (directory / 'file').unlink()
                directory.rmdir()
    copy, log = replay(volume.path, block)
    assert log
    # Linux needs no revokes when all data goes through the journal.
    revokes = sum(int(line.split()[2]) for line in log)
    assert bool(revokes) == (mount == 'data=ordered')
    assert_as_e2fsprogs_replays(volume.path, copy, block)


@pytest.mark.parametrize('wide', ['64bit', '^64bit'])
def test_the_second_checksum_version(replay, tmp_path, wide):
    """Linux no longer writes it."""
    image, data = layouts.blank(tmp_path / 'image', 16), tmp_path / 'data'
    harness.run('mke2fs', '-qF', '-t', 'ext4', '-b1024', f'-O{wide}', image)
    data.write_bytes(MAGIC + random.Random(1).randbytes(4092))
    debugfs(
        image,
        'journal_open -c -v 2',
        f'journal_write -b 9000-9003 {data}',
        'journal_write -r 9001',
        f'journal_write -c -b 9100 {data}',  # With no commit block.
        'journal_close',
    )
    copy, log = replay(image, 1024)
    assert log == ['full 4 0', 'full 0 1']
    assert_as_e2fsprogs_replays(image, copy, 1024)


def test_fast_commits(volume, replay, tmp_path):
    with harness.Disk(volume.url, tmp_path) as disk:
        disk.mkfs('-t ext4 -b 1024 -O fast_commit', '32M')
        root = disk.mount('commit=300')
        (root / 'old').touch()
        disk.sync()
        names = [f'{number:0100}' for number in range(20)]  # Several blocks.
        for name in names:
            (root / name).touch()
        (root / 'new').write_bytes(bytes(3000))
        sync(root / 'new')
        (root / 'old').rename(root / 'moved')
        with (root / 'new').open('r+b') as file:
            os.posix_fallocate(file.fileno(), 8192, 2048)
            os.fsync(file.fileno())
        old, new = ((root / name).stat().st_ino for name in ('moved', 'new'))
        extents = harness.run('filefrag', '-v', root / 'new').stdout
        first, second = re.findall(r'\.\. *\d+: +(\d+)\.\.', extents)
    _, log = replay(volume.path, 1024)
    assert log.count('fast 0 0') == 2
    created = [line.split()[-1] for line in log if line.startswith('create')]
    assert created == [*names, 'new']
    assert {f'link {old} 2 moved', f'unlink {old} 2 old'} <= set(log)
    assert f'add {new} 0+3 {first}' in log
    assert f'add {new} 8+2 {second} unwritten' in log
