"""What replicate makes of its options, of --format and of --choose."""

import os

import pytest
import replicated

import harness

MIB = harness.MIB
BACKEND = 'iscsi://127.0.0.1:1/iqn.2016-06.test:a/1'
OTHER = 'iscsi://127.0.0.1:1/iqn.2016-06.test:b/1'
CANNOT_TELL = 'replicate: cannot tell which copy is current: '


@pytest.fixture
def copies(tgtd, tmp_path):
    return replicated.Replicated(tgtd, tmp_path)


def many(option, count):
    return ','.join(f'{option}={OTHER}{i}' for i in range(count))


@pytest.mark.parametrize(
    ('options', 'cause'),
    [
        (f'replica={OTHER}', 'give either state=PATH or witness=URL'),
        (f'state=s,witness={OTHER}', 'give either state=PATH or witness=URL'),
        ('state=', 'state'),
        ('state=s,replica=disk.img', 'replica: '),
        (f'state=s,replica={BACKEND}#b', 'is given twice'),
        (f'replica={OTHER}#b,witness={OTHER}#w', 'is given twice'),
        (f'state=s,name=x,replica={OTHER}#x', 'two members are named x'),
        (f'state=s,replica={OTHER}#', 'a name must have 1 to 255 bytes'),
        (f'state=s,name={"n" * 256}', 'a name must have 1 to 255 bytes'),
        ('state=s,name=a,,b', 'cannot have a comma'),
        ('state=s,retire=a\tb', 'retire: a name cannot have'),
        (f'state=s,{many("replica", 6)}', 'room for 5 replicas'),
        (many('witness', 7), 'room for 6 witnesses'),
        ('state=s,timeout=0', 'timeout must be a whole number from 1 to'),
        ('state=s,rebuild-rate=fast', 'rebuild-rate must be'),
        ('state=s,name=a,retire=a,only=/x', 'cannot be retired'),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_option_is_named(refusal, options, cause):
    line = refusal('--dry-run', f'--service=replicate,{options}', BACKEND)
    assert 'replicate: ' in line and cause in line


def test_only_needs_plaintext(refusal, encrypt):
    service = '--service=replicate,state=s,only=/x'
    assert 'needs plaintext' in refusal(
        '--dry-run', *encrypt, service, BACKEND
    )


def test_serving_makes_no_records(copies, refusal):
    line = refusal(*copies.arguments('ab'))
    assert CANNOT_TELL in line and '--format' in line and '--choose' in line
    assert not copies.state.exists()

    copies.state.write_bytes(os.urandom(MIB))
    assert CANNOT_TELL in refusal(*copies.arguments('ab'))


def test_format_copies_the_original_and_keeps_holes(copies, refusal):
    copies.put('a', 3 * MIB, os.urandom(MIB))
    before = copies.image('a')
    copies.format('abc')
    assert copies.image('a') == before and copies.are_equal('abc')
    assert copies['b'].path.stat().st_blocks * 512 < 2 * MIB

    with copies.serving('abc') as served:
        assert served.status()['health'] == 'healthy'
        assert served.status()['bytes_unreconciled'] == 0
        assert [served.history(name) for name in 'abc'] == [['in-sync']] * 3
        assert 'is in use' in refusal('--format', *copies.arguments('ab'))
    assert 'records already' in refusal('--format', *copies.arguments('ab'))


def test_format_overwrites_a_replica_only_by_force(copies, refusal):
    copies.put('a', 0, b'original')
    copies.put('b', 8 * MIB - 4, b'mine')
    assert 'b is not blank' in refusal('--format', *copies.arguments('ab'))
    assert copies.image('b').endswith(b'mine')

    harness.run_relay('--format', '--force', *copies.arguments('ab'))
    assert copies.image('b').startswith(b'original') and copies.are_equal('ab')


def test_format_refuses_a_replica_that_cannot_serve(copies, refusal):
    copies.add('s', 4 * MIB)
    copies.add('k', 8 * MIB, block_size=4096)
    copies.add('r', 8 * MIB, lun_parameters={'readonly': 1})
    for name, cause in ('s', 'too small'), ('k', 'blocks'), ('r', 'read-only'):
        line = refusal('--format', *copies.arguments('a' + name))
        assert f'{name} cannot be a copy' in line and cause in line
    absent = copies.arguments('a', f'replica={OTHER}#x')
    assert 'cannot reach x' in refusal('--format', *absent, status=75)


def test_encrypt_is_formatted_and_erased_on_every_copy(
    tgtd, tmp_path, encrypt, refusal
):
    copies = replicated.Replicated(tgtd, tmp_path, 20 * MIB)
    arguments = *encrypt, *copies.arguments('ab')
    copies.put('a', 0, b'data')
    assert 'a is not blank' in refusal('--format', *arguments)
    copies.put('a', 0, bytes(4))

    harness.run_relay('--format', *arguments)
    assert copies.image('b').startswith(b'LUKS') and copies.are_equal('ab')
    without_b = *encrypt, *copies.arguments('a')
    assert 'would not reach b' in refusal('--erase', *without_b, status=75)
    harness.run_relay('--erase', *arguments)
    assert copies.image('a') == copies.image('b') == bytes(20 * MIB)


def test_a_choice_replaces_lost_records(copies, refusal):
    copies.format('abc')
    copies.state.unlink()
    copies.put('a', MIB, b'loses')
    copies.put('b', 2 * MIB, b'wins')
    chosen = copies.image('b')
    line = refusal('--choose', 'x', *copies.arguments('abc'))
    assert 'no copy has that name' in line

    copies.choose('b', 'abc')
    assert b'loses' in copies.image('a'), 'a choice itself writes no data'
    with copies.serving('abc') as served:
        assert served.read(MIB, 512) == bytes(512)
        served.wait_healthy()
    assert copies.image('a') == chosen and copies.are_equal('abc')


def test_a_copy_that_was_used_directly_stops_the_volume(copies, refusal):
    copies.put('a', 0, b'a file system')
    copies.format('ab')
    copies.put('b', 0, b'mounted')
    for _ in range(2):
        line = refusal(*copies.arguments('ab'))
        assert f'{CANNOT_TELL}b: ' in line and '--choose NAME' in line
    assert copies.image('b').startswith(b'mounted')


def test_a_blanked_original_is_rebuilt(copies):
    copies.format('ab')
    with copies.serving('ab') as served:
        served.write(5 * MIB, b'x' * 4096)
    copies.put('a', 0, bytes(8 * MIB))
    with copies.serving('ab') as served:
        assert served.read(5 * MIB, 4096) == b'x' * 4096
        served.wait_healthy()
    assert b'x' * 4096 in copies.image('a')
