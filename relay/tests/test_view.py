"""What a view makes of odd file systems, and of changes that come in parts."""

import contextlib
import os
import random
import shutil
import time

import layouts
from oracle import debugfs
from oracle import witness as witnessing
import pytest

import harness

BLOCK = 1024
#: As a kernel marks a file system with no journal.
MOUNTED, UNMOUNTED = 'ssv state 0', 'ssv state 1'


def edit(image, *script):
    harness.run('debugfs', '-w', '-f', '-', image, input='\n'.join(script))


def ask(image, request):
    return harness.run('debugfs', '-R', request, image).stdout


def mkfs(image, options):
    harness.run('mke2fs', '-qF', '-b', BLOCK, *options.split(), image)


class Seen:
    """A volume behind the witness, as a file."""

    def __init__(self, stack, volume, built, directory):
        self._image = volume.path
        self._witness = witnessing.Witness(built, directory)
        self._relay = stack.enter_context(
            harness.Relay(volume.url, directory, *self._witness.arguments)
        )
        self.disk = stack.enter_context(
            harness.Disk(self._relay.url, directory)
        )

    def status(self):
        [status] = self._relay.control('status')['services']
        return status

    def events(self):
        return {
            b' '.join(filter(None, (e.type.encode(), e.old_path, e.path)))
            for e in self._witness.events(self._relay)
            if e.type not in ('commit', 'read')
        }

    def differences(self):
        report = debugfs.Report(self._image)
        dump = self._witness.dump(self._relay)
        return list(debugfs.differences(report, *dump))


@pytest.fixture
def see(volume, built, tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda: Seen(stack, volume, built, tmp_path)


@pytest.fixture
def text(tmp_path):
    path = tmp_path / 'text'
    path.write_bytes(b'Enough to need an indirect block.\n' * 500)
    return path


def altered_blocks(old, new):
    with old.open('rb') as before, new.open('rb') as after:
        return [
            (offset, block)
            for offset in range(0, new.stat().st_size, BLOCK)
            if (block := after.read(BLOCK)) != before.read(BLOCK)
        ]


#: What debugfs does, and what must be told.
CHANGES = {
    'reuse': (
        ['rm a/old', 'write /dev/null a/new'],
        {b'delete /a/old', b'create /a/new'},
    ),
    'move': (
        ['ln a/old b/new', 'unlink a/old', 'sif b/new ctime now'],
        {b'rename /a/old /b/new'},
    ),
    'tree': (
        ['mkdir b/c', 'write {text} b/c/new'],
        {b'create /b/c', b'create /b/c/new', b'write /b/c/new'},
    ),
}


@pytest.mark.parametrize('change', CHANGES)
@pytest.mark.parametrize(
    'seed',
    [
        0,
        1,
        *(pytest.param(n, marks=pytest.mark.thorough) for n in range(2, 9)),
    ],
)
def test_a_change_that_is_written_in_parts(volume, see, text, change, seed):
    script, expected = CHANGES[change]
    mkfs(volume.path, '-t ext2')
    edit(
        volume.path,
        *('mkdir a', 'mkdir b', f'write {text} a/old'),
        *('sif a/old generation 7', 'sif a/old ctime 20200101', MOUNTED),
    )
    after = shutil.copy(volume.path, text.with_name('after'))
    edit(after, *(line.format(text=text) for line in script))
    blocks = altered_blocks(volume.path, after)
    random.Random(seed).shuffle(blocks)
    seen = see()

    with seen.disk.path.open('r+b', buffering=0) as disk:
        for offset, block in blocks:
            disk.seek(offset)
            disk.write(block)
            if b'Enough' not in block:
                time.sleep(0.15)  # The view may look, and must not be misled.
    edit(seen.disk.path, UNMOUNTED)

    assert seen.events() == expected
    assert seen.status()['coverage'] == 'full'
    assert seen.differences() == []


def test_a_freed_block_of_attributes_is_reused_first(volume, see, text):
    mkfs(volume.path, '-t ext2 -I 128')
    edit(volume.path, f'write {text} old', 'ea_set old user.a b', MOUNTED)
    block = int(ask(volume.path, 'stat old').split('File ACL:')[1].split()[0])
    seen = see()

    with seen.disk.path.open('r+b', buffering=0) as disk:
        disk.seek(block * BLOCK)
        disk.write(bytes(BLOCK))
    time.sleep(0.5)  # The view may look, and must not be misled.
    edit(seen.disk.path, 'sif old file_acl 0', 'rm old', f'freeb {block}')
    edit(seen.disk.path, UNMOUNTED)

    assert seen.events() == {b'delete /old'}


def test_a_shared_block_of_attributes_outlives_its_first_owner(volume, see):
    mkfs(volume.path, '-t ext4 -I 128')
    seen = see()
    root = seen.disk.mount()
    for name in 'abc':
        (root / name).touch()
        os.setxattr(root / name, 'trusted.label', b'the same')
        seen.disk.sync()
    assert (
        len(
            {
                ask(volume.path, f'stat {n}').split('File ACL')[1].split()[1]
                for n in 'abc'
            }
        )
        == 1
    )
    for name in 'abc':
        (root / name).unlink()
        seen.disk.unmount()
        seen.events()
        assert seen.differences() == []
        seen.disk.mount()


@pytest.mark.parametrize(
    ('tuning', 'options'),
    [
        ('-O ^has_journal', 'defaults'),
        ('-o journal_data_ordered', 'defaults'),
        ('-o journal_data_writeback', 'defaults'),
        ('-E mount_opts=data=writeback', 'defaults'),
        ('-o acl', 'data=writeback,journal_async_commit'),
    ],
)
def test_a_former_owner_is_not_blamed(volume, see, tuning, options):
    harness.run('mke2fs', '-qF', '-t', 'ext4', '-b', 4096, volume.path, '16M')
    harness.run('tune2fs', *tuning.split(), volume.path)
    seen = see()
    root = seen.disk.mount(options)
    # So large that the second file needs blocks of the first.
    content = b'x' * (shutil.disk_usage(root).free * 2 // 3)
    (root / 'old').write_bytes(content)
    seen.disk.sync()
    seen.events()

    os.truncate(root / 'old', 0)
    (root / 'new').write_bytes(content)
    seen.disk.unmount()

    # A commit may find the new file grown, but not written yet.
    events = seen.events() - {b'zero /new'}
    assert events == {b'truncate /old', b'create /new', b'write /new'}


def test_content_in_an_inode(volume, see):
    mkfs(volume.path, '-t ext4 -O inline_data')
    seen = see()
    file = seen.disk.mount() / 'small'

    def told(content):
        with file.open('r+b') as opened:
            opened.write(content)
            opened.truncate()
        seen.disk.sync()
        return seen.events()

    file.write_bytes(b'0123456789')
    assert told(b'abcdefghij') == {b'create /small', b'write /small'}
    assert told(b'short') == {b'truncate /small', b'write /small'}
    assert told(bytes(5)) == {b'write /small'}
    assert told(b'again') == {b'write /small'}
    harness.run('fallocate', '--punch-hole', '--length=4096', file)
    seen.disk.sync()
    assert seen.events() == {b'zero /small'}


@pytest.mark.parametrize(
    'commands',
    [
        ['fsfreeze --freeze .', 'fsfreeze --unfreeze .'],
        ['mount -o remount,ro .', 'mount -o remount,rw .'],
        ['chattr -e file', 'chattr +e file'],
    ],
    ids=['freeze', 'remount', 'migrate'],
)
def test_upkeep_is_no_change(volume, see, commands):
    mkfs(volume.path, '-t ext4')
    seen = see()
    root = seen.disk.mount()
    (root / 'file').write_bytes(b'content')
    seen.disk.sync()
    seen.events()

    for command in commands:
        *words, path = command.split()
        harness.run(*words, root / path)
        seen.disk.sync()
    assert seen.events() == set()

    with (root / 'file').open('r+b') as file:
        file.write(b'changed')
    seen.disk.unmount()
    assert seen.events() == {b'write /file'}
    assert seen.differences() == []


def test_defragmenting(volume, see, tmp_path):
    mkfs(volume.path, '-t ext4')
    seen = see()
    file = seen.disk.mount() / 'file'
    file.write_bytes(b'x' * 20 * 4096)
    for offset in range(4096, 10 * 4096, 4096):
        harness.run(
            'fallocate', '--collapse-range', '-l4096', '-o', offset, file
        )
    seen.disk.sync()
    seen.events()

    harness.run('e4defrag', file)
    seen.disk.sync()
    named = {event for event in seen.events() if b'/file' in event.split()}
    assert named == {b'truncate /file', b'write /file'}

    # Blocks changed hands, but that is no reason to doubt the next write.
    told = (tmp_path / 'log').read_text().count('"write"')
    with file.open('r+b', buffering=0) as opened:
        opened.write(b'y')
        os.fdatasync(opened.fileno())
    seen.status()  # This flushes the log, and waits for nothing.
    assert (tmp_path / 'log').read_text().count('"write"') == told + 1
    seen.disk.unmount()
    assert seen.events() == {b'write /file'}
    assert seen.differences() == []


def test_a_journal_on_another_device(volume, see, tmp_path):
    journal = layouts.blank(tmp_path / 'journal', 4)
    mkfs(journal, '-O journal_dev')
    with layouts.loop(journal) as device:
        mkfs(volume.path, f'-t ext4 -J device={device}')
        seen = see()
        [gap] = seen.events()
        assert b'journal is on another device' in gap
        assert seen.status()['coverage'] == 'partial'

        root = seen.disk.mount(f'journal_path={device}')
        (root / 'late').write_bytes(b'content')
        seen.disk.unmount()
    assert seen.events() == {b'create /late', b'write /late'}
    assert seen.differences() == []


@pytest.mark.parametrize(
    ('feature', 'coverage'),
    [
        ('FEATURE_C30', 'full'),
        ('FEATURE_R30', 'partial'),
        ('FEATURE_I30', 'none'),
        ('shared_blocks', 'partial'),
    ],
)
def test_a_feature_that_is_not_followed(volume, see, feature, coverage):
    mkfs(volume.path, '-t ext4')
    edit(volume.path, f'feature {feature}')
    seen = see()
    assert seen.status()['coverage'] == coverage
    assert len(seen.events()) == (coverage != 'full')


def test_an_encrypted_name_is_shown_in_hex(volume, see):
    mkfs(volume.path, '-t ext4 -O encrypt')
    edit(volume.path, 'mkdir private', 'sif private flags 0x80800')
    seen = see()
    [gap] = seen.events()
    assert b'encrypted directories' in gap
    edit(seen.disk.path, 'write /dev/null private/AB')
    assert seen.events() == {b'create /private/4142'}


def test_a_path_that_is_too_long(volume, see):
    mkfs(volume.path, '-t ext4')
    name = 'n' * 200
    descent = [f'cd {name}'] * 50
    edit(volume.path, *[f'mkdir {name}', f'cd {name}'] * 50)
    seen = see()
    edit(seen.disk.path, *descent, 'write /dev/null deep')
    assert seen.events() == {f'create /...{f"/{name}" * 40}/deep'.encode()}


def test_directories_in_a_circle(volume, see):
    mkfs(volume.path, '-t ext4')
    edit(volume.path, 'mkdir a', 'mkdir a/b', 'ln a a/b/a')
    number = ask(volume.path, 'stat a/b').split()[1]
    edit(volume.path, 'unlink a')
    seen = see()
    edit(seen.disk.path, f'cd <{number}>', 'write /dev/null lost')
    [event] = seen.events()
    assert event.startswith(b'create /.../')
    assert event.endswith(b'/a/b/a/b/lost')
