"""A partial copy is never served, and is kept if it is all that is left."""

import re

import layouts
import partial_rig
import pytest
import rawiscsi
import tap as tapping
import test_view_requests

import harness

MIB = harness.MIB
KEEP = partial_rig.KEEP
READS = 0x28, 0x88
noise, put = partial_rig.noise, partial_rig.put

thorough = pytest.mark.thorough


@pytest.fixture
def rig():
    with partial_rig.Rig() as made:
        yield made


@pytest.fixture
def tap(rig):
    with tapping.Tap(rig.original.volume) as proxy:
        rig.backend = proxy.url
        yield proxy
        rig.stop()


# It never stands in


def test_a_partial_copy_is_neither_read_nor_promoted(rig):
    rig.mkfs()
    rig.format(KEEP)
    patience = '--backend-timeout=1'
    rig.serve(KEEP, arguments=[patience])
    before = rig.copy_digest()
    rig.original.kill()
    with rawiscsi.Initiator(rig.relay.url) as session:
        read = rawiscsi.cdb_10(0x28, 2, 1)
        assert session.login().run(read, reads=512).sense
    assert rig.status()['health'] == 'stalled'
    rig.relay.kill()
    rig.stop()

    serve = f'--listen 127.0.0.1:3260 {patience}'
    assert rig.refusal(KEEP, action=serve)
    assert 'no current copy can be reached' in rig.refusal(action=serve)
    assert 'it is a partial copy' in rig.refusal(action='--choose copy')
    assert rig.copy_digest() == before


@thorough
def test_without_only_it_is_made_full_before_it_counts(rig):
    put(rig.start(KEEP) / 'other', noise('other'))
    rig.stop()
    rig.serve('rebuild-rate=4K', until='rebuilding')
    with rawiscsi.Initiator(rig.relay.url) as session:
        session.login()
        for _ in range(20):
            session.read(2, 1)
    assert rig.copy_status()['reads'] == 0
    rig.stop()
    assert 'it is a partial copy' in rig.refusal(action='--choose copy')
    rig.serve()
    assert not rig.copy_status()['partial']
    assert rig.copy_bytes() == rig.original.volume.path.read_bytes()


# An original that is not itself


def blanked(rig, earlier):
    rig.blank_original()


def formatted(rig, earlier):
    rig.mkfs()


def reverted(rig, earlier):
    with rig.original.volume.path.open('r+b') as file:
        file.write(earlier)


def fill(rig):
    """Returns what the original held before the last file."""
    root = rig.start(KEEP)
    put(root / 'keep/a', noise('a'))
    earlier = rig.original.volume.path.read_bytes()
    put(root / 'keep/b', noise('b'))
    rig.disk.cut_power()
    return earlier


@pytest.mark.parametrize(
    'harm',
    [
        reverted,
        *(pytest.param(h, marks=thorough) for h in (blanked, formatted)),
    ],
)
def test_a_false_original_is_refused_at_the_start(rig, harm):
    earlier = fill(rig)
    rig.relay.kill()
    rig.stop()
    harm(rig, earlier)
    before = rig.copy_digest()
    for _ in range(2):
        line = rig.refusal(KEEP)
        assert 'cannot tell which copy is current' in line
        assert 'get the files back from the partial copy first' in line
    assert rig.copy_digest() == before

    rig.act('--choose original', KEEP)
    rig.serve(KEEP)
    assert rig.verify('chosen') == 0


@pytest.mark.parametrize(
    'harm',
    [
        blanked,
        pytest.param(reverted, marks=thorough),
        pytest.param(formatted, marks=thorough),
    ],
)
def test_a_false_original_is_noticed_while_it_is_served(rig, harm):
    earlier = fill(rig)
    before = rig.copy_digest()
    harm(rig, earlier)
    # As a guest does that finds no file system.
    result = harness.run(
        *('qemu-io', '-fraw', '-cwrite -z 0 1M', rig.relay.url), check=False
    )
    assert 'failed' in result.stdout + result.stderr
    status = rig.status()
    assert status['health'] == 'stalled'
    assert "behind the relay's back" in status['reason']
    rig.relay.kill()
    rig.stop()
    assert 'get the files back' in rig.refusal(KEEP)
    assert rig.copy_digest() == before


@thorough
def test_a_copy_that_comes_late_is_kept_until_it_is_rebuilt(rig):
    fill(rig)
    rig.copy.kill()
    rig.stop()
    rig.mkfs()
    before = rig.copy_digest()
    rig.serve(KEEP, until='failed')
    rig.copy.start()
    harness.wait_for(
        lambda: rig.copy_status()['reason'].startswith('kept: '), 'it is kept'
    )
    put(rig.mount() / 'keep/c', noise('c'))
    assert rig.copy_digest() == before
    rig.command('rebuild', 'copy')
    rig.wait('in-sync')
    rig.check_copy({'c': noise('c')})


@thorough
def test_a_damaged_original_is_not_copied(rig):
    fill(rig)
    rig.stop()
    path = rig.original.volume.path
    harness.run('e2fsck', '-y', '-Ejournal_only', path)
    harness.run('debugfs', '-w', '-R', 'clri /', path)
    before = rig.copy_digest()
    rig.serve(KEEP, until='failed')
    harness.wait_for(
        lambda: re.match('kept: .*damaged', rig.copy_status()['reason']),
        'it is kept',
    )
    assert rig.copy_digest() == before


@pytest.mark.parametrize(
    'harm',
    [
        blanked,
        *(pytest.param(h, marks=thorough) for h in (reverted, formatted)),
    ],
)
def test_to_leave_out_only_does_not_overwrite_what_is_left(rig, harm):
    earlier = fill(rig)
    rig.stop()
    harm(rig, earlier)
    before = rig.copy_digest()
    for _ in range(2):
        rig.serve(until='failed')
        rig.wait_reason('kept: ')
        rig.stop()
    assert rig.copy_digest() == before

    rig.serve(until='failed')
    rig.command('rebuild', 'copy')
    rig.wait('in-sync')
    assert rig.copy_bytes() == rig.original.volume.path.read_bytes()


@thorough
def test_a_copy_stays_kept_when_an_older_original_overtakes_it(rig):
    earlier = fill(rig)
    rig.copy.kill()
    rig.stop()
    reverted(rig, earlier)
    before = rig.copy_digest()
    rig.serve(KEEP, until='failed')
    rig.copy.start()
    rig.wait_reason('kept: ')
    root = rig.mount()
    for name in 'cdefgh':
        put(root / 'keep' / name, noise(name))
    rig.stop()
    rig.serve(KEEP, until='failed')
    rig.wait_reason('kept: ')
    assert rig.copy_digest() == before


@thorough
def test_a_bad_block_keeps_back_no_other(rig, tap):
    data = noise('a', 4 * MIB)
    put(rig.directory / 'tree/keep/a', data)
    rig.mkfs(tree=rig.directory / 'tree')
    rig.format('only=/none')
    image = rig.original.volume.path.read_bytes()
    bad = image.index(data[MIB : MIB + 512]) // 512

    def spoil(pdu):
        """Send a read of that sector past the end of the disk."""
        if pdu.is_command(*READS):
            at = slice(34, 38 if pdu.cdb[0] == 0x28 else 42)
            first = int.from_bytes(pdu.header[at])
            if first <= bad < first + pdu.word(20) // 512:
                pdu.header[at.stop - 4] = 0x7F

    tap.on_request = spoil
    rig.serve(KEEP, until='rebuilding')
    harness.wait_for(lambda: data[-4096:] in rig.copy_bytes(), 'the end')
    status = rig.copy_status()
    assert status['state'] == 'rebuilding'
    assert status['reason'] == 'a read of the original failed'
    tap.on_request = lambda pdu: None
    rig.wait('in-sync')
    rig.check_copy({'a': data})


# A copy that is not itself


@pytest.mark.parametrize(
    'is_blank', [False, pytest.param(True, marks=thorough)]
)
def test_a_copy_that_comes_back_older_is_compared_whole(rig, is_blank):
    root = rig.start(KEEP)
    put(root / 'keep/a', noise('a'))
    earlier = bytes(64 * MIB) if is_blank else rig.copy_bytes()
    put(root / 'keep/b', noise('b'))
    rig.copy.kill()
    rig.wait('failed')
    layouts.write(rig.copy.volume.path, 0, earlier)
    rig.copy.start()
    rig.wait('in-sync')
    rig.check_copy({'a': noise('a'), 'b': noise('b')})


@thorough
@pytest.mark.parametrize('content', ['ext4', 'noise'])
def test_a_stranger_in_the_place_of_a_copy_is_not_written(rig, content):
    root = rig.start(KEEP)
    put(root / 'keep/a', noise('a'))
    rig.copy.kill()
    rig.wait('failed')
    layouts.write(rig.copy.volume.path, 0, noise('stranger', 64 * MIB))
    if content == 'ext4':
        harness.run('mke2fs', '-qF', '-text4', rig.copy.volume.path)
    before = rig.copy_digest()
    rig.copy.start()
    rig.wait_reason('kept: ')
    put(root / 'keep/b', noise('b'))
    assert rig.copy_digest() == before


# Requests that do not get through


def test_an_aborted_commit_waits_for_the_view(rig, tap):
    """It has landed, but the view cannot say which blocks it brings in."""
    guest = test_view_requests.Guest(rig.original.volume)
    guest.begin()
    rig.act('--format', KEEP)
    rig.serve(KEEP)
    with rawiscsi.Initiator(rig.relay.url) as session:
        test_view_requests.lose_answer(tap, session.login(), guest.commit)
        assert guest.has_stored(guest.commit)
        assert rig.copy_status()['state'] == 'in-sync'
        rig.command('rebuild', 'copy')
        rig.wait_reason('a commit was cut off')
        assert guest.commit[1] not in rig.copy_bytes()
        session.write(*guest.commit)
        rig.wait('in-sync')
    assert guest.commit[1] in rig.copy_bytes()


@thorough
def test_no_write_is_answered_while_the_records_call_a_lost_copy_whole(rig):
    rig.records = f'witness={rig.copy.witness.url}'
    rig.act('--format', KEEP)
    rig.serve(KEEP, 'timeout=1', arguments=['--backend-timeout=2'])
    rig.copy.kill()
    with rawiscsi.Initiator(rig.relay.url) as session:
        session.login()
        aborted = session.start_write(8, b'a' * 512)
        assert session.is_quiet()
        test_view_requests.abort(session, aborted)
        session.start_write(8, b'b' * 512)
        assert session.receive().sense
        rig.copy.start()
        rig.wait('in-sync')
        session.write(8, b'c' * 512)
    assert rig.copy_bytes() == rig.original.volume.path.read_bytes()


@thorough
@pytest.mark.parametrize('fault', ['kill', 'hang'])
@pytest.mark.parametrize('store', ['original', 'copy'])
def test_the_relay_stops_with_a_store_away(rig, store, fault):
    rig.act('--format', KEEP)
    options = KEEP, 'timeout=2', 'rebuild-rate=8M'
    rig.serve(*options, until='rebuilding', arguments=['--backend-timeout=2'])
    getattr(getattr(rig, store), fault)()
    assert rig.relay.stop() == (0 if store == 'copy' else 75)


def test_a_bad_glob_is_refused(rig):
    result = rig.act('--format', 'only=/a/[b', check=False)
    assert result.returncode != 0
    assert 'only=/a/[b: a [ is not closed' in result.stderr
