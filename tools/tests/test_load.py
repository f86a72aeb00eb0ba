"""The load generator is the judge in other tests, so it is tested itself."""

import pytest

import harness

SECTOR = 512
SMALL = {'span': '256k', 'size': '4k', 'depth': 4}


@pytest.fixture
def tgtd(tmp_path):
    with harness.private_network(), harness.Tgtd(tmp_path) as tgtd:
        yield tgtd


@pytest.fixture
def target(tgtd):
    return tgtd.add_target('disk', 8 * harness.MIB)


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / 'ledger'


def write_everywhere(target, ledger):
    """Write each of the 64 units of SMALL, all but certainly."""
    with harness.Load(target.url, ledger=ledger, **SMALL) as load:
        load.wait_for_writes(3000)
        load.finish()


def overwrite(target, offset, data):
    with target.path.open('r+b') as image:
        image.seek(offset)
        image.write(data)


def check(target, ledger):
    return harness.run_load(target.url, seconds=0, ledger=ledger, **SMALL)


def test_reports_what_it_did(target):
    with harness.Load(target.url, size='16k', depth=8, read=0) as load:
        load.wait_for_writes()
        report = load.finish()

    assert report.final
    assert report.reads == 0
    assert report.bytes_per_second == pytest.approx(report.iops * 16384, 0.01)
    assert 0 < report.p50_us <= report.p99_us <= report.p999_us


def test_a_rate_is_not_exceeded(target):
    report = harness.run_load(target.url, 0.3, rate=200, verify=True, **SMALL)

    assert 0 < report.reads + report.writes <= 200 * report.seconds + 8
    assert report.verified >= report.writes
    with pytest.raises(harness.CommandFailed, match='at least --depth'):
        harness.run_load(target.url, rate=3, **SMALL)


def test_unique_data_never_repeats(target):
    for _ in range(2):
        options = {'size': '16k', 'depth': 2, 'read': 0, 'unique': True}
        with harness.Load(target.url, **options) as load:
            load.wait_for_writes(50)
    image = target.path.read_bytes()
    blocks = [image[at : at + 4096] for at in range(0, len(image), 4096)]
    written = [block for block in blocks if any(block)]

    assert len(set(written)) == len(written) > 100


def test_reading_changes_nothing(target):
    assert harness.run_load(target.url, seconds=0.1, read=100).reads > 0
    assert target.path.read_bytes() == bytes(8 * harness.MIB)


def test_mixed_commands_with_chap_and_large_blocks(tgtd):
    target = tgtd.add_target(
        'large',
        block_size=4096,
        chap=('user', 'twelve-chars'),
        parameters={'HeaderDigest': 'CRC32C', 'InitialR2T': 'No'},
    )
    options = {'size': '4k:256k', 'depth': 8, 'flush': 5, 'fua': True}
    with harness.Load(
        target.url_with_secret, verify=True, header_digest=True, **options
    ) as load:
        load.wait_for_writes()
        report = load.finish()

    assert report.verified >= report.writes
    assert report.flushes > 0
    assert harness.LOAD_MARKER in target.path.read_bytes()


def test_a_later_run_checks_everything(target, ledger):
    write_everywhere(target, ledger)

    report = check(target, ledger)

    assert (report.verified, report.writes) == (64, 0)


@pytest.mark.parametrize('offset', [0, 16, 24, 4095, 256 * 1024 - 1])
def test_catches_a_flipped_bit(target, ledger, offset):
    write_everywhere(target, ledger)
    overwrite(target, offset, bytes([target.path.read_bytes()[offset] ^ 1]))

    sector = offset - offset % SECTOR
    with pytest.raises(harness.CommandFailed, match=f'{sector}: corrupt'):
        check(target, ledger)


def test_a_device_is_checked_like_a_target(target, ledger):
    options = SMALL | {'ledger': ledger, 'flush': 5, 'fua': True}
    options |= {'zero': 10, 'discard': 10}
    device = harness.run('losetup', '--find', '--show', target.path).stdout
    device = device.strip()
    try:
        with harness.Load(device, **options) as load:
            load.wait_for_writes()
            written = load.finish()
        assert check(target, ledger).verified > 0

        overwrite(target, 0, bytes(harness.MIB))
        with pytest.raises(harness.CommandFailed, match='status 1'):
            harness.run_load(device, seconds=0, **options)
    finally:
        harness.run('losetup', '--detach', device)

    assert written.verified > 0


def test_catches_a_misplaced_sector(target, ledger):
    write_everywhere(target, ledger)
    overwrite(target, 8192, target.path.read_bytes()[:SECTOR])

    with pytest.raises(harness.CommandFailed, match='8192: misplaced'):
        check(target, ledger)


def test_catches_a_write_lost_in_a_crash(tgtd, target, ledger):
    write_everywhere(target, ledger)
    stale = target.path.read_bytes()[: 64 * 1024]

    # With only writes asked for, the loss would be overwritten at once.
    with harness.Load(
        target.url, ledger=ledger, reconnect=True, read=0, **SMALL
    ) as load:
        load.wait_for_writes(3000)
        tgtd.kill()
        overwrite(target, 0, stale)
        tgtd.start()

        with pytest.raises(harness.CommandFailed, match='lost write'):
            load.result()


def test_a_crash_that_loses_nothing_passes(tgtd, target):
    with harness.Load(
        target.url, verify=True, reconnect=True, size='512:64k', depth=16
    ) as load:
        for _ in range(3):
            load.wait_for_writes()
            tgtd.restart()
        load.wait_for_writes()

        assert load.finish().reconnects >= 3


def test_the_ledger_survives_a_killed_load(tgtd, target, ledger):
    with harness.Load(target.url, ledger=ledger, **SMALL) as load:
        load.wait_for_writes(3000)
    tgtd.restart()

    assert check(target, ledger).verified == 64


def test_a_lost_connection_is_a_failure_by_default(tgtd, target):
    with harness.Load(target.url) as load:
        load.wait_for_writes()
        tgtd.kill()

        with pytest.raises(harness.CommandFailed, match='connection lost'):
            load.result()


def test_patience_runs_out(tgtd, target):
    tgtd.kill()

    with pytest.raises(harness.CommandFailed, match='cannot connect'):
        harness.run_load(target.url, reconnect=True, patience=0.3)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'size': '4x'}, '--size must be from'),
        ({'size': '8k:4k'}, '--size must be from 8192'),
        ({'size': 1000}, 'multiple of 512'),
        ({'depth': 0}, '--depth must be from 1'),
        ({'span': '8k', 'depth': 4}, 'too small'),
        ({'start': 100}, '--start must be at a block'),
        ({'start': '1024g'}, '--start must be at a block'),
    ],
)
def test_bad_options(target, options, message):
    with pytest.raises(harness.CommandFailed, match=message):
        harness.run_load(target.url, **options)


def test_it_keeps_to_its_part_of_the_volume(target):
    harness.run_load(target.url, 0.1, verify=True, start='512k', **SMALL)

    stored = target.path.read_bytes()
    assert harness.LOAD_MARKER in stored[512 << 10 : 768 << 10]
    assert not (stored[: 512 << 10] + stored[768 << 10 :]).strip(b'\0')


def test_another_file_is_not_taken_for_a_ledger(target, ledger):
    ledger.write_text('precious')

    with pytest.raises(harness.CommandFailed, match='not a ledger'):
        check(target, ledger)
    assert ledger.read_text() == 'precious'


def test_a_sequential_load_leaves_no_gap(target):
    options = {'read': 0, 'start': '1m', 'rate': 200, 'sequential': True}
    count = harness.run_load(target.url, 0.2, **options).writes
    image = target.path.read_bytes()

    written = [
        at for at in range(0, len(image), 4096) if any(image[at : at + 64])
    ]
    assert written == [harness.MIB + 4096 * n for n in range(count)] != []


def test_zeroes_and_discards_are_verified(tgtd, ledger):
    target = tgtd.add_target('thin', lun_parameters={'thin_provisioning': 1})
    options = SMALL | {'ledger': ledger, 'zero': 30, 'discard': 30}
    write_everywhere(target, ledger)
    before = target.path.read_bytes()[: 256 * 1024]
    with harness.Load(target.url, **options) as load:
        load.wait_for_writes(500)
        report = load.finish()
    assert report.zeroes and report.discards

    for wrong in before, bytes(len(before)):
        overwrite(target, 0, wrong)
        with pytest.raises(harness.CommandFailed, match='status 1'):
            check(target, ledger)
