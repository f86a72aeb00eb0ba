"""Stores of format 1, which every later relay must open.

The archives in frozen/ are never to be made again. For a new format, add one:
``python test_store_frozen.py SERVICE ARCHIVE``.
"""

import contextlib
import io
import pathlib
import sys
import tarfile
import tempfile

import deduplicated
import dispersed
import pytest
import versioned

import harness

BLOCK = 4096
MEMBER_SIZE = 2 * harness.MIB
SIZE = 3 << 30
FAR = SIZE - 8 * BLOCK
MIDDLE = 1 << 30
#: With so many, the list of versions has a second page.
SPARES = [f'spare{number}' for number in range(32)]


def blocks(letters):
    """A block for each letter. A dash is one of zeroes."""
    return b''.join(
        bytes(BLOCK) if letter == '-' else f'{letter}block\r\n'.encode() * 512
        for letter in letters
    )


#: What each version has at its start, and at FAR.
CONTENTS = {
    'first': (blocks('abcdabcd'), blocks('efgh----')),
    'second': (blocks('aijdabcd'), blocks('efgh----')),
    SPARES[-1]: (blocks('aijdabcd'), blocks('efgh----')),
    'clone': (blocks('abcdabck'), blocks('efgh----')),
    'main': (blocks('aijdlm-o'), blocks('efgh---n')),
}
#: All have this at MIDDLE. It takes so many rows that the parity rotates.
BULK = b''.join(b'%7d\n' % number * 512 for number in range(128))


def blank(service, directory):
    if service == 'dedup':
        return deduplicated.volume(directory, size=MEMBER_SIZE)
    return dispersed.volume(directory, 'abcde', size=MEMBER_SIZE)


def freeze(service, archive):
    with (
        tempfile.TemporaryDirectory() as directory,
        blank(service, pathlib.Path(directory)) as volume,
    ):
        versions = versioned.Versions(volume, service)
        volume.format(f'size={SIZE}', *['parity=2'] * (service == 'disperse'))
        with volume.served():
            volume.write(0, blocks('abcdabcd'))
            volume.write(MIDDLE, BULK)
            volume.write(FAR, blocks('efgh'))
            versions.do('snapshot first', 'clone clone first')
            volume.write(BLOCK, blocks('ij'))
            versions.do(*(f'snapshot {name}' for name in ['second', *SPARES]))
        with volume.served('version=clone'):
            volume.write(7 * BLOCK, blocks('k'))
        # These stay in the journal: a row, a hole, and a block in a record.
        with volume.served() as relay:
            volume.write(4 * BLOCK, blocks('lm-o'))
            volume.write(FAR + 7 * BLOCK, blocks('n'))
            relay.kill()
        with tarfile.open(archive, 'w:xz') as tar:
            for name, image in volume.save().items():
                entry = tarfile.TarInfo(name)
                entry.size = len(image)
                tar.addfile(entry, io.BytesIO(image))


@contextlib.contextmanager
def thawed(service, directory):
    archive = pathlib.Path(__file__).parent / f'frozen/{service}-1.tar.xz'
    with blank(service, directory) as volume, tarfile.open(archive) as tar:
        volume.restore({m.name: tar.extractfile(m).read() for m in tar})
        yield volume


def check_first_volume(volume):
    ends = volume.read(0, 8 * BLOCK), volume.read(FAR, 8 * BLOCK)
    assert ends == CONTENTS['main']
    assert volume.read(MIDDLE, len(BULK)) == BULK


@pytest.mark.parametrize('service', ['disperse', 'dedup'])
def test_it_is_read_and_written(service, tmp_path):
    with thawed(service, tmp_path) as volume:
        versions = versioned.Versions(volume, service)
        frozen = volume.save()
        volume.act('--check')
        assert volume.save() == frozen

        with volume.served() as relay:
            assert relay.events('replayed')[0]['records'] == 2
            check_first_volume(volume)
            listed = {version['name'] for version in versions.listed()}
            assert listed == {*CONTENTS, *SPARES}
            volume.write(0, blocks('z'))
            names = list(CONTENTS)[:-1]
            for name, url in zip(names, versions.export(*names), strict=True):
                start, far = CONTENTS[name]
                assert versioned.read(url, len(start)) == start, name
                assert versioned.read(url, len(far), FAR) == far, name
            assert volume.read(0, 2 * BLOCK) == blocks('zi')
        volume.act('--check')


def test_its_parity_stands_in_for_two_members(tmp_path):
    with thawed('disperse', tmp_path) as volume:
        members = volume.members
        for kept in 'abc', 'cde', 'ade':
            volume.members = {name: members[name] for name in kept}
            with volume.served('salvage=yes'):
                check_first_volume(volume)


if __name__ == '__main__':
    freeze(*sys.argv[1:])
