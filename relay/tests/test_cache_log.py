"""The cache as it writes back: its log, and what may have become of that.

frozen/cache-1.tar.xz is never to be made again. For a new format, add one:
``python test_cache_log.py ARCHIVE``.
"""

import pathlib
import sys
import tarfile
import tempfile

import cached
from cached import MIB
from cached import PAGE
from cached import RING
from cached import pages
import dispersed
import pytest
import rawiscsi
import versioned

thorough = pytest.mark.thorough
A, B, C = (pages(1, seed) for seed in 'abc')
#: As leave_undrained takes them. Each record is two pages.
THREE = (MIB + PAGE, A), (MIB + 2 * PAGE, B), (MIB + 3 * PAGE, C)


@pytest.fixture
def blank(tmp_path):
    with cached.volume(tmp_path) as made:
        yield made


@pytest.fixture
def site(blank):
    blank.write_back()
    return blank


def test_writes_wait_in_the_log_until_it_drains(blank):
    cached.poke(blank.image, 0, A + A)
    assert 'no log' in blank.refusal(
        options=[f'write=back,log={blank.target("new").url}']
    )
    blank.write_back(block_size=4096)
    site = blank

    with site.served() as relay:
        assert site.do('pause', '600')['log'] == 'paused'
        site.write(512, B)
        site.do('empty')
        assert site.read(0, 2 * PAGE) == A[:512] + B + A[512:]
        assert site.on_disk(0, 2 * PAGE) == A + A
        assert site.status()['log_requests'] == 1
        assert 'resume it' in site.command('drain')['error']
        assert site.do('resume')['was_paused']
        assert site.do('drain')['log_used'] == 0
        assert site.on_disk(512, PAGE) == B

        site.write(MIB, C)
        site.until(lambda: site.status()['log'] == 'clean', 'an idle drain')
        assert site.on_disk(MIB, PAGE) == C

        assert 'from 1 to' in site.command('pause', 'ever')['error']
        site.do('pause', '600')
        site.write(MIB, A)
    assert relay.events('draining')
    assert site.on_disk(MIB, PAGE) == A


def test_other_actions_see_an_undrained_log(site):
    site.leave_undrained(*THREE)
    site.file.unlink()
    before = site.log.path.read_bytes(), site.image.read_bytes()
    plain = site.target('plain')

    site.act('--check')
    site.act('--export', plain.url)
    assert plain.path.read_bytes()[MIB + PAGE :][: 3 * PAGE] == A + B + C
    assert 'needs --force' in site.refusal('--format')
    assert (site.log.path.read_bytes(), site.image.read_bytes()) == before

    small = site.target('small', MIB + 2 * PAGE)
    cached.poke(small.path, MIB + PAGE, C)
    site.act('--import', small.url)
    assert site.on_disk(MIB + PAGE, 3 * PAGE) == C + B + C
    assert not site.file.exists()
    with site.served() as relay:
        assert not relay.events('log-recovered')


def test_a_torn_end_is_dropped_and_damage_is_refused(site):
    site.leave_undrained(*THREE)
    whole, plain = site.log.path.read_bytes(), site.target('plain')

    def exported(*options):
        site.act('--export', plain.url, options=options)
        return plain.path.read_bytes()[MIB + PAGE :][: 3 * PAGE]

    cached.poke(site.log.path, RING + 3 * PAGE, b'damage')
    assert 'damaged at position 8192' in site.refusal('--check')
    assert exported('adopt-log=yes') == A + bytes(2 * PAGE)

    # As it was before the header could tell of the last record.
    cached.poke(site.log.path, 0, whole)
    cached.poke(site.log.path, RING + 5 * PAGE, b'torn')
    cached.forget_head(site.log.path)
    assert exported() == A + B + bytes(PAGE)

    cached.poke(site.log.path, 0, whole)
    cached.poke(site.log.path, RING + 3 * PAGE, b'damage')
    cached.forget_head(site.log.path)
    assert 'damaged at position 8192' in site.refusal('--check')
    with site.served('adopt-log=yes') as relay:
        assert relay.events('log-adopted')
    with site.served():
        assert site.read(MIB + PAGE, 3 * PAGE) == A + bytes(2 * PAGE)


def test_a_log_is_refused_by_another_volume(site):
    site.leave_undrained(*THREE)
    site.members = {'b': site.target('b')}
    assert 'another volume' in site.refusal()
    assert site.on_disk(MIB + PAGE, PAGE) == bytes(PAGE)


def test_a_name_lets_a_volume_move(blank):
    blank.options = ['volume=one']
    blank.write_back()
    blank.leave_undrained(*THREE)
    blank.members = {'b': blank.target('b')}
    blank.act('--check')
    blank.options = ['volume=two']
    assert 'another volume' in blank.refusal('--check')


@pytest.mark.parametrize('offset', [1024, 5 * MIB], ids=['usual', 'written'])
def test_a_log_that_the_volume_has_outrun_is_refused(site, offset):
    with site.served() as relay:
        site.do('pause', '600')
        header = site.log.path.read_bytes()[:RING]
        site.write(5 * MIB, A)
        site.until(
            lambda: site.log.path.read_bytes()[:RING] != header, 'a witness'
        )
        relay.kill()
    cached.poke(site.image, offset, B[:512])

    assert f'without it (at byte {offset})' in site.refusal('--check')
    site.act('--format', '--force')
    with site.served():
        assert site.read(offset, 512) == B[:512]


def test_a_drained_log_lets_the_volume_be_used_alone(site):
    with site.served():
        site.write(0, A)
    cached.poke(site.image, 0, B)
    with site.served():
        assert site.read(0, PAGE) == B


def test_a_log_that_is_not_blank_is_not_formatted(blank):
    blank.log = blank.target('log')
    cached.poke(blank.log.path, 3 * MIB, A)
    assert 'not blank' in blank.refusal('--format')
    blank.log = blank.target('tiny', 64 << 10)
    assert 'too small' in blank.refusal('--format')


def test_a_stop_that_cannot_drain_says_so_and_loses_nothing(site, built):
    examples = built.parent / 'examples'
    site.below = [f'{examples}/inject.so,op=write,fault=error']
    data = pages(256)

    with site.served() as relay, site.session() as session:
        for megabyte in range(3):
            site.write(megabyte * MIB, data)
        assert dispersed.write_result(session, 3 * MIB, data).sense
        assert site.status()['log'] == 'failed'
        assert 'cannot drain' in site.command('drain')['error']
        site.do('empty')
        assert site.read(2 * MIB, MIB) == data
        assert relay.stop() == 1
        assert relay.events('undrained')[0]['bytes'] > 3 * MIB

    site.below = []
    with site.served():
        pass
    assert site.on_disk(0, 3 * MIB) == 3 * data


def test_zeroes_do_not_pile_up_beyond_the_logs_size(site):
    with site.served(), site.session() as session:
        for first in range(0, 16 * 2048, 2048):
            zero = rawiscsi.cdb_16(0x93, first, 2048)
            assert not session.run(zero, data=bytes(512)).sense
            assert site.status()['log_requests'] <= 4


def test_a_read_only_volume_is_served_but_not_called_drained(site):
    site.leave_undrained(*THREE)
    site.servers['a'].admin(
        'logicalunit', 'update', tid=1, lun=1, params='readonly=1'
    )
    with site.served() as relay:
        assert site.read(MIB + PAGE, PAGE) == A
        assert relay.stop() == 1
        assert 'read-only' in relay.events('undrained')[0]['reason']


@thorough
def test_a_second_relay_takes_the_log(site):
    with site.served() as first, site.session() as session:
        site.do('pause', '600')
        session.write(0, A)
        site.file = site.directory / 'second'
        with site.served(listen='127.0.0.1:3259'):
            assert site.read(0, PAGE) == A
            site.write(0, B)
            assert dispersed.write_result(session, 0, C).sense
            assert dispersed.read_result(session, 0).sense
            assert first.stop() != 0
    assert site.on_disk(0, PAGE) == B


@thorough
def test_erase_takes_the_log_too_but_only_with_the_key(
    blank, encrypt, key_file
):
    blank.members = {'b': blank.target('b', 32 * MIB)}
    blank.above = encrypt
    blank.write_back()
    blank.leave_undrained(*THREE)
    before, key = blank.log.path.read_bytes(), key_file.read_text()
    assert A not in before

    key_file.write_text('another')
    blank.refusal('--erase')
    assert blank.log.path.read_bytes() == before
    key_file.write_text(key)
    for _ in range(2):
        blank.act('--erase')
        assert not any(blank.log.path.read_bytes())


# ---- Above a store ----


@pytest.fixture
def stored(blank):
    blank.below = ['dedup']
    blank.write_back()
    return blank


def test_a_snapshot_has_what_the_log_had_and_a_rollback_wins(stored):
    versions = versioned.Versions(stored, 'dedup')
    with stored.served() as relay:
        versioned.write(relay.url, A)
        versions.do('snapshot first')
        assert versioned.read(*versions.export('first'), PAGE) == A

        stored.do('pause', '600')
        versioned.write(relay.url, B + B)
        versions.roll_back_served('main first 1')
        assert stored.read(0, 2 * PAGE) == A + bytes(PAGE)


@thorough
def test_a_log_from_before_a_rollback_is_refused(stored):
    versions = versioned.Versions(stored, 'dedup')
    with stored.served():
        versions.do('snapshot first')
    stored.leave_undrained((0, A))
    log, stored.log = stored.log, None
    with stored.served():
        versions.roll_back_served('main first 1')
    stored.log = log
    assert 'another version' in stored.refusal()


@thorough
def test_discards_get_past_writes_to_a_full_store(blank):
    blank.below = ['dedup,size=1G']
    blank.write_back(MIB)
    with blank.served(), blank.session() as session:
        offset = 0
        while not (
            sense := dispersed.write_result(
                session, offset, pages(64, offset)
            ).sense
        ):
            offset += 64 * PAGE
        assert sense == dispersed.OUT_OF_SPACE

        blank.discard(0, 8 * MIB)
        blank.until(lambda: blank.command('drain')['ok'], 'a drain')
        offset -= 64 * PAGE
        blank.do('empty')
        assert blank.read(offset, 64 * PAGE) == pages(64, offset)


@thorough
def test_erase_takes_the_log_above_disperse(blank):
    blank.add('bc')
    blank.spread('disperse', 'member', 'parity=1')
    blank.write_back()
    blank.leave_undrained(*THREE)
    blank.act('--check')

    for _ in range(2):
        blank.act('--erase')
        assert not any(blank.log.path.read_bytes())


# ---- Format 1 ----


def lines(word, count):
    return f'{word:7}\n'.encode() * 64 * count


#: What the frozen volume holds with its log: sectors, and their content.
FROZEN = {
    0: lines('drained', 1) + lines('logged', 2) + lines('drained', 5),
    8: bytes(4 * 512) + lines('drained', 4),
    16: bytes(8 * 512),
    1000: lines('wraps', 48),
}


def freeze(archive):
    with (
        tempfile.TemporaryDirectory() as directory,
        cached.volume(pathlib.Path(directory), size=MIB) as site,
    ):
        site.write_back(256 << 10)
        with site.served() as relay, site.session() as session:
            for _ in range(13):
                session.write(0, lines('drained', 24))
            site.do('pause', '600')
            session.write(1, lines('logged', 2))
            zero = rawiscsi.cdb_16(0x93, 8, 4)
            assert not session.run(zero, data=bytes(512)).sense
            site.discard(16 * 512, 8 * 512)
            session.write(1000, lines('wraps', 48))
            relay.kill()
        with tarfile.open(archive, 'w:xz') as tar:
            tar.add(site.image, 'volume')
            tar.add(site.log.path, 'log')


def test_a_log_of_format_1_is_read_and_drained(tmp_path):
    archive = pathlib.Path(__file__).parent / 'frozen/cache-1.tar.xz'
    with (
        cached.volume(tmp_path, size=MIB) as site,
        tarfile.open(archive) as tar,
    ):
        site.log = site.target('log', 256 << 10)
        cached.poke(site.image, 0, tar.extractfile('volume').read())
        cached.poke(site.log.path, 0, tar.extractfile('log').read())

        with site.served() as relay:
            assert relay.events('log-recovered')[0]['requests'] == 4
            for sector, data in FROZEN.items():
                assert site.read(sector * 512, len(data)) == data
        for sector, data in FROZEN.items():
            assert site.on_disk(sector * 512, len(data)) == data


if __name__ == '__main__':
    freeze(sys.argv[1])
