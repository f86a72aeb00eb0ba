"""What disperse says that captured members reveal, against what they hold."""

import collections
import itertools
import math
import random

import dispersed
import pytest
import versioned

import harness

thorough = pytest.mark.thorough
PPB = 10**9


@pytest.fixture
def tree(tmp_path):
    """Files whose blocks all differ, and names that add no block."""
    root, draw = tmp_path / 'tree', random.Random(0)
    root.mkdir()
    for number in range(150):
        size = 1024 * int(2 ** draw.uniform(0, 6))
        (root / str(number)).write_bytes(draw.randbytes(size))
    (root / 'link').hardlink_to(root / '0')
    (root / 'symbolic').symlink_to('0')
    (root / 'empty').touch()
    return root


def contents(tree):
    return [path.read_bytes() for path in tree.glob('[0-9]*')]


def fill(volume, tree, block_size=4096):
    """Put a file system with the tree on the volume that is served."""
    image = tree.with_name('image')
    harness.run(
        *(
            'mke2fs',
            '-qF',
            '-text4',
            f'-b{block_size}',
            '-d',
            tree,
            image,
            '8m',
        )
    )
    volume.write(0, image.read_bytes())


def search(volume, tree):
    """Return each file's size, and the members that have some of it."""
    holders = {}
    for name, image in volume.save().items():
        for offset in range(0, len(image), 1024):
            holders[image[offset : offset + 32]] = name
    return [
        (
            len(data),
            {holders[data[at:][:32]] for at in range(0, len(data), 1024)},
        )
        for data in contents(tree)
    ]


@pytest.mark.parametrize(
    'store_block, file_block',
    [(4096, 4096), pytest.param(8192, 1024, marks=thorough)],
)
def test_it_is_the_mean_of_every_capture(
    tmp_path, tree, store_block, file_block
):
    with dispersed.volume(tmp_path, 'abcde', size=8 * harness.MIB) as volume:
        volume.format(f'block-size={store_block}')
        with volume.served():
            fill(volume, tree, file_block)
            told = versioned.Versions(volume, 'disperse').leakage()
        files = search(volume, tree)

    total = sum(size for size, _ in files)
    assert (told['basis'], told['coverage']) == ('placement', 'full')
    assert (told['files'], told['bytes']) == (150, total)
    assert (told['files_left_out'], told['encrypted']) == (1, 0)
    assert {row['members']: row['files'] for row in told['spread']} == (
        collections.Counter(len(members) for _, members in files)
    )
    blocks = sorted((row['blocks'] for row in told['slots']), reverse=True)
    assert [row['captured'] for row in told['leakage']] == [1, 2, 3, 4, 5]
    for count, row in enumerate(told['leakage'], 1):
        captures = list(itertools.combinations('abcde', count))
        leaks = [s for c in captures for s, on in files if on <= set(c)]
        odds = [(count / 5) ** math.ceil(s / store_block) for s, _ in files]
        weighed = (p * s for p, (s, _) in zip(odds, files, strict=True))
        shares = {
            'files_ppb': len(leaks) / len(captures) / 150,
            'bytes_ppb': sum(leaks) / len(captures) / total,
            'model_files_ppb': sum(odds) / 150,
            'model_bytes_ppb': sum(weighed) / total,
            'blocks_ppb': count / 5,
            'worst_blocks_ppb': sum(blocks[:count]) / sum(blocks),
        }
        for name, share in shares.items():
            assert row[name] == pytest.approx(share * PPB, abs=1), name


def test_with_parity_the_last_members_are_not_needed(three, tree):
    versions = versioned.Versions(three, 'disperse')
    with three.served():
        empty = versions.leakage('empty')
        assert (empty['basis'], empty['coverage']) == ('blocks', 'none')
        assert 'files_ppb' not in empty['leakage'][0]

        fill(three, tree)
        assert versions.leakage('empty') == empty
        one, two, _ = versions.leakage('full')['leakage']
        assert 0 < one['files_ppb'] < PPB / 3
        assert two['files_ppb'] == two['blocks_ppb'] == PPB
        assert two['model_files_ppb'] < PPB

        versions.do('snapshot a')
        three.write(0, bytes(harness.MIB))
        assert versions.leakage('later')['basis'] == 'blocks'
        assert versions.leakage('later a')['leakage'][0] == one

        harness.wait_for(lambda: not versions.ask('leakage b b')['ok'], 'that')
        assert 'takes ID [VERSION]' in versions.refusal('leakage')


@thorough
def test_encrypt_is_seen_through_for_the_served_version(
    tmp_path, tree, encrypt
):
    with dispersed.volume(tmp_path, 'abcde') as volume:
        versions = versioned.Versions(volume, 'disperse')
        volume.above = encrypt
        volume.format()
        with volume.served():
            fill(volume, tree)
            told = versions.leakage()
            versions.do('snapshot a')
            locked = versions.leakage('other a')
        volume.above = ()
        with volume.served():
            sealed = volume.read(16 * harness.MIB, 8 * harness.MIB)
        holders = {
            image[offset : offset + 32]: name
            for name, image in volume.save().items()
            for offset in range(0, len(image), 4096)
        }

    plain = tree.with_name('image').read_bytes()
    spread = collections.Counter()
    for data in contents(tree):
        places = (
            plain.index(data[a:][:32]) for a in range(0, len(data), 4096)
        )
        spread[len({holders[sealed[at : at + 32]] for at in places})] += 1
    assert (told['basis'], told['encrypted']) == ('placement', 1)
    assert {row['members']: row['files'] for row in told['spread']} == spread
    assert locked['basis'] == 'blocks' and 'LUKS' in locked['coverage_reason']


@thorough
def test_under_dedup_only_the_sizes_are_known(blank_six, tree):
    blank_six.above = ('--service=dedup',)
    blank_six.format()
    versions = versioned.Versions(blank_six, 'disperse')
    with blank_six.served():
        fill(blank_six, tree)
        told = versions.leakage()
        # The relay is stopped in the middle of this one.
        versions.do('leakage second')
    assert (told['basis'], told['transforms']) == ('sizes', 'dedup')
    assert told['files'] == 150 and not told['spread']
    assert told['leakage'][0]['model_files_ppb']
    assert 'files_ppb' not in told['leakage'][0]


@thorough
def test_a_member_that_is_away_still_counts(three, tree):
    versions = versioned.Versions(three, 'disperse')
    with three.served():
        fill(three, tree)
        whole = versions.leakage()
    del three.members['b']
    with three.served():
        assert versions.leakage()['leakage'] == whole['leakage']
