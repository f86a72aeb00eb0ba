"""Disperse's options, and what the relay does with it besides serving."""

import os

import dispersed
import pytest

import harness

thorough = pytest.mark.thorough

MIB = dispersed.MIB
URL = 'iscsi://127.0.0.1:9/iqn.2016-06.org.openstack.storm:none/1'


@pytest.mark.parametrize(
    'options, complaint',
    [
        ('parity=5', 'parity must be a whole number from 0 to 4'),
        ('block-size=6K', 'block-size must be 4K or 8K'),
        ('size=5000', 'size must be a multiple of 4K'),
        (f'member={URL}', 'is given twice'),
        (f'name=a,member={URL}0#a', 'two members are named a'),
        ('member=nowhere', 'member: '),
        ('retire=', 'retire: a name must have'),
        (
            ','.join(f'member={URL}{n}' for n in range(128)),
            'there is room for 128 members',
        ),
    ],
    ids=lambda text: text[:24],
)
def test_bad_options_are_refused(refusal, options, complaint):
    line = refusal('--dry-run', f'--service=disperse,{options}', URL)
    assert complaint in line


def test_it_must_come_last(refusal, encrypt):
    line = refusal('--dry-run', '--service=disperse', *encrypt, URL)
    assert 'disperse must be the last service' in line


def test_serving_never_formats_and_a_format_destroys_nothing(tmp_path):
    with dispersed.volume(tmp_path, 'abc', size=4 * MIB) as volume:
        assert 'there is no store here' in volume.refusal()
        line = volume.refusal('--format', options=['parity=3'])
        assert 'needs at least 4 members' in line
        volume.corrupt('b', 3 * MIB)
        images = volume.save()
        assert 'b is not blank' in volume.refusal('--format')
        assert volume.save() == images

        volume.act('--format', '--force', options=['parity=1'])
        images = volume.save()
        assert 'is a member of a store' in volume.refusal('--format')
        assert volume.save() == images
        assert 'with parity=1' in volume.refusal(options=['parity=2'])


@thorough
def test_a_format_needs_each_member_once(blank_six):
    blank_six.lose('f')
    assert 'cannot reach f' in blank_six.refusal('--format', status=75)
    (blank_six.directory / 'g').mkdir()
    os.link(blank_six.members['a'].path, blank_six.directory / 'g/g.img')
    del blank_six.members['f']
    blank_six.add('g')
    assert 'is the same LUN as' in blank_six.refusal('--format')

    # That one was cut short, and can be run again.
    del blank_six.members['g']
    assert 'was cut short' in blank_six.refusal()
    blank_six.format()


@thorough
@pytest.mark.parametrize(
    'names, options, sector',
    [
        ('a', (), 512),
        ('abc', ('block-size=8K',), 512),
        ('abcde', ('block-size=8K', 'parity=1'), 4096),
        ('abcdefghi', ('parity=4',), 512),
    ],
)
def test_other_shapes_keep_their_data(tmp_path, names, options, sector):
    with dispersed.volume(tmp_path, names, block_size=sector) as volume:
        volume.format(*options)
        with volume.served() as relay:
            assert relay.control('status')['block_size'] == sector
            with volume.loaded(size=f'{sector}:64k') as load:
                relay.kill()
                relay.start()
                load.wait_for_writes()
            status = volume.verify()
            assert (status['damaged_blocks'], status['lost_blocks']) == (0, 0)


@thorough
def test_a_hundred_members_are_listed_in_pages(tgtd, tmp_path):
    volume = dispersed.Volume(tmp_path, stack=None)
    volume.members = {
        f'{n:0>200}': tgtd.add_target(f'm{n}', 2 * MIB) for n in range(100)
    }
    volume.format()
    data = dispersed.noise(8 * MIB)
    with volume.served():
        volume.write(0, data)
        assert volume.read(0, len(data)) == data
        page = volume.status()
        members = page['members']
        assert page['next_member']
        while page['next_member']:
            page = volume.command('members', str(page['next_member']))
            members += page['members']
    assert [member['name'] for member in members] == list(volume.members)
    assert all(member['writes'] for member in members)


@thorough
def test_ext4_outlasts_a_kill_and_two_lost_members(tmp_path, encrypt):
    files = {f'file{n}': dispersed.noise(n * 9973, n) for n in range(60)}
    with dispersed.volume(tmp_path, size=64 * MIB) as volume:
        volume.above = encrypt
        volume.format('parity=2')
        with (
            volume.served() as relay,
            harness.Disk(relay.url, tmp_path) as disk,
        ):
            disk.mkfs()
            root = disk.mount()
            for name, data in files.items():
                (root / name).write_bytes(data)
            disk.sync()
            relay.kill()
        volume.lose('a')
        volume.corrupt('d')
        with (
            volume.served() as relay,
            harness.Disk(relay.url, tmp_path) as disk,
        ):
            root = disk.mount()
            assert {n: (root / n).read_bytes() for n in files} == files
            disk.unmount()
            harness.run('e2fsck', '-fn', disk.path)


def test_data_is_imported_checked_and_exported(blank_six):
    data = dispersed.noise(3 * MIB) + bytes(4 * MIB) + dispersed.noise(MIB, 1)
    source, copy = (blank_six.target(n, len(data)) for n in ('from', 'to'))
    source.path.write_bytes(data)
    blank_six.format('parity=2', 'size=8M')
    blank_six.act('--import', source.url)
    blank_six.act('--check')

    blank_six.lose('a')
    blank_six.blank('e')
    images = blank_six.save()
    # The second finds the volume's start there already.
    for _ in range(2):
        blank_six.act('--export', copy.url)
    assert copy.path.read_bytes() == data
    assert blank_six.save() == images


@thorough
def test_an_export_does_not_overwrite_a_member(six):
    (six.directory / 'twin').mkdir()
    os.link(six.members['c'].path, six.directory / 'twin/twin.img')
    twin = six.target('twin')
    assert 'are the same LUN' in six.refusal('--export', twin.url)


def is_blank(volume):
    return not any(image.strip(b'\0') for image in volume.save().values())


def test_an_erase_leaves_every_member_blank(tmp_path):
    with dispersed.volume(tmp_path, 'abc', size=4 * MIB) as volume:
        volume.format('parity=1')
        with volume.served():
            volume.write(0, dispersed.noise(MIB))
        volume.lose('c')
        assert 'must reach every' in volume.refusal('--erase', status=75)
        volume.servers['c'].start()
        for _ in range(2):
            volume.act('--erase')
            assert is_blank(volume)


@thorough
@pytest.mark.parametrize('lost', ['a', 'ac'])
def test_an_erase_passes_over_retired_members(tmp_path, lost):
    with dispersed.volume(tmp_path, 'abc', size=4 * MIB) as volume:
        volume.format('parity=1')
        volume.options += [f'retire={name}' for name in lost]
        for name in lost:
            volume.lose(name)
        for _ in range(2):
            volume.act('--erase')
            images = volume.save()
            assert {n for n in images if any(images[n])} == set(lost)
        for name in lost:
            volume.servers[name].start()
        volume.act('--erase')
        assert is_blank(volume)


@thorough
def test_an_erase_under_encrypt_needs_the_key(tmp_path, encrypt, key_file):
    with dispersed.volume(tmp_path, size=32 * MIB) as volume:
        volume.above = encrypt
        volume.format('parity=2')
        assert 'is not blank' in volume.refusal('--format')
        with volume.served() as relay:
            volume.write(0, b'k' * MIB)
            key = key_file.read_text()
            key_file.write_text('another')
            volume.refusal('--erase')
            assert 'is a member of a store' in volume.refusal('--format')
            volume.write(MIB, b'k' * MIB)
            assert not relay.events('fenced')
        key_file.write_text(key)
        volume.act('--erase')
        assert is_blank(volume)
