"""The view's layout reader, on what the real tools write."""

import json
import struct

import layouts
import pytest

import harness

MIB = harness.MIB
LOGICAL = 'label: dos;,8M;,40M,E;,4M;,4M;,8M;,8M;,8M'
GPT = 'label: gpt;,8M;,8M;,8M'


class Image:
    def __init__(self, program, path):
        self.path = layouts.blank(path)
        self._program = program

    def _survey(self, *arguments):
        return json.loads(harness.run(self._program, *arguments).stdout)

    def areas(self, field, block=512):
        areas = self._survey(self.path, str(block))['areas']
        return {area['name']: area[field] for area in areas}

    def notices(self, change):
        """Whether the writes of *change* say to look again."""
        before = self.path.with_name('before')
        harness.run('cp', self.path, before)
        change()
        return self._survey(before, '512', self.path)['disturbed']


@pytest.fixture
def image(built, tmp_path):
    return Image(built / 'unit' / 'survey', tmp_path / 'image')


@pytest.fixture
def lvm(tmp_path):
    with layouts.Lvm(tmp_path) as tools:
        yield tools


def test_a_bare_volume(image):
    def mkfs():
        harness.run('mke2fs', '-qF', image.path)

    assert image.areas('content') == {'volume': 'blank'}
    assert image.notices(mkfs)
    assert image.areas('content') == {'volume': 'ext'}
    assert image.areas('runs') == {'volume': [[0, 64 * MIB]]}
    assert image.notices(mkfs)
    assert not image.notices(
        lambda: harness.run('debugfs', '-wR', 'mkdir new', image.path)
    )


@pytest.mark.parametrize('block', [512, 4096])
@pytest.mark.parametrize('sector', [512, 4096])
@pytest.mark.parametrize('script', [LOGICAL, GPT], ids=['mbr', 'gpt'])
def test_partitions(image, script, sector, block):
    """The guest's sector need not be the volume's block."""
    table = layouts.partition(image.path, script, sector)
    last = max(table)
    layouts.make_ext(image.path, table[last])
    assert image.areas('runs', block) == table
    contents = dict.fromkeys(table, 'blank') | {last: 'ext'}
    assert image.areas('content', block) == contents


def test_gpt_numbers_and_its_backup(image):
    harness.run('sgdisk', '-n7:0:+8M', '-n128:0:+4M', image.path)
    runs = {
        'partition 7': [[1 * MIB, 8 * MIB]],
        'partition 128': [[9 * MIB, 4 * MIB]],
    }
    assert image.areas('runs') == runs
    assert image.notices(lambda: layouts.write(image.path, 1100, b'!'))
    assert image.areas('runs') == runs
    assert image.notices(
        lambda: layouts.write(image.path, 64 * MIB - 500, b'!')
    )
    assert image.areas('content') == {'volume': 'damaged'}


@pytest.mark.parametrize('label', ['dos', 'gpt'])
def test_an_empty_table_hides_nothing(image, label):
    layouts.partition(image.path, f'label: {label}')
    assert set(image.areas('content').values()) <= {'blank'}
    assert image.notices(lambda: layouts.partition(image.path, ',8M'))
    assert image.areas('content') == {'partition 1': 'blank'}


def test_a_change_of_a_logical_partition_is_noticed(image):
    layouts.partition(image.path, LOGICAL)
    assert image.notices(
        lambda: harness.run('sfdisk', '--delete', image.path, '7')
    )
    assert 'partition 7' not in image.areas('runs')


def test_a_circular_chain_of_partitions(image):
    table = layouts.partition(image.path, LOGICAL)
    link = struct.pack('<4xB3xII', 5, 0, 1)
    layouts.write(image.path, 9 * MIB + 446 + 16, link)
    contents = image.areas('content')
    assert contents['partition 2'] == 'damaged'
    assert image.areas('runs')['partition 5'] == table['partition 5']


def test_partitions_that_overlap_or_stick_out(image):
    entries = [(2048, 8192), (4096, 2048), (2**31, 8), (65536, 2**30)]
    table = b''.join(struct.pack('<4xB3xII', 0x83, *at) for at in entries)
    layouts.write(image.path, 446, table + b'\x55\xaa')
    layouts.make_ext(image.path, [[MIB, 4 * MIB]])
    assert image.areas('runs') == {
        'partition 1': [[MIB, 4 * MIB]],
        'partition 2': [],
        'partition 3': [],
        'partition 4': [[32 * MIB, 32 * MIB]],
    }


@pytest.mark.parametrize(
    'command, name',
    [
        ('mkswap', 'swap'),
        ('mkfs.minix', 'minix'),
        ('mformat -T 32768 -i', 'vfat'),
        ('mke2fs -qF -O journal_dev', 'jbd'),
        ('shred -n1', 'no known file system'),
    ],
)
def test_other_content_is_named(image, command, name):
    layouts.fill(image.path, [[0, 16 * MIB]], *command.split())
    assert image.areas('message') == {'volume': f'it holds {name}'}
    assert image.areas('content') == {'volume': 'unsupported'}
    assert image.notices(lambda: harness.run('mke2fs', '-qF', image.path))


def test_luks_in_a_partition(image, luks_header):
    layouts.partition(image.path, GPT.replace(',8M', ',20M'))
    layouts.write(image.path, MIB, luks_header)
    assert image.areas('message')['partition 1'] == 'it holds crypto_LUKS'


def test_linear_volumes_over_two_partitions(image, lvm):
    table = layouts.partition(image.path, 'label: gpt;,20M;,8M;,30M')
    first = lvm.add(image.path, *table['partition 1'][0])
    second = lvm.add(
        image.path, *table['partition 3'][0], '--metadatacopies=0'
    )
    assert image.notices(lambda: lvm('vgcreate', '-s1m', 'vg', first, second))
    lvm.create('vg/root', 3, second)
    assert image.notices(lambda: lvm.create('vg/swap', 4, first))
    assert image.notices(lambda: lvm('lvextend', '-L+5m', 'vg/root', first))
    runs = {name: lvm.runs(name) for name in ('vg/root', 'vg/swap')}
    assert len(runs['vg/root']) == 2
    assert image.notices(lambda: layouts.make_ext(image.path, runs['vg/root']))
    layouts.fill(image.path, runs['vg/swap'], 'mkswap')
    assert image.areas('runs') == runs | {'partition 2': table['partition 2']}
    assert image.areas('content') == {
        'partition 2': 'blank',
        'vg/root': 'ext',
        'vg/swap': 'unsupported',
    }


def test_volumes_that_are_not_linear_or_not_here(image, lvm, tmp_path):
    here = lvm.add(image.path)
    assert image.areas('content') == {}
    there = lvm.add(layouts.blank(tmp_path / 'other'))
    lvm('vgcreate', 'vg', here, there)
    lvm.create('vg/striped', 8, '-i2')
    lvm.create('vg/absent', 4, there)
    lvm.create('vg/both', 4, here)
    lvm('lvextend', '-L+4m', 'vg/both', there)
    lvm.create('vg/zero', 4, '--type=zero')
    assert image.areas('message') == {
        'vg/striped': 'it is a logical volume of type striped',
        'vg/both': 'part of it is on another disk',
        'vg/zero': 'it is a logical volume of type zero',
    }


def test_metadata_that_wraps_and_has_a_second_copy(image, lvm):
    small = '--metadatasize=32k', '--dataalignment=4k', '--metadatacopies=2'
    lvm('vgcreate', 'vg', lvm.add(image.path, 0, 0, *small))
    lvm.create('vg/lv', 8)
    runs = {'vg/lv': lvm.runs('vg/lv')}

    def text_wraps():
        with image.path.open('rb') as file:
            ring, offset, size = struct.unpack('<3Q', file.read(4152)[-24:])
        return offset + size > ring

    for number in range(40):
        lvm('lvchange', '--addtag', f'{number}' + 900 * 'x', 'vg/lv')
        if text_wraps():
            break
    assert text_wraps()
    harness.run('cp', image.path, image.path.with_name('intact'))
    layouts.write(image.path, 63 * MIB, bytes(MIB))
    assert image.areas('runs') == runs
    layouts.write(image.path, 4096 + 512, b'!')
    assert image.areas('content') == {'volume': 'damaged'}
    harness.run('cp', image.path.with_name('intact'), image.path)
    layouts.write(image.path, 4096 + 512, b'!')
    assert image.areas('runs') == runs
