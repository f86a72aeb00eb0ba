"""Changing passphrases and backing up the header, with cryptsetup as judge."""

import concurrent.futures
import hashlib
import itertools
import os
import random
import signal

import cryptsetup
from cryptsetup import CHEAP
from cryptsetup import opens
import pytest
import rawiscsi
from rawiscsi import SYNCHRONIZE_CACHE
from rawiscsi import WRITE_10
from rawiscsi import Initiator

import harness
from harness import MIB

NEW = b'0123456789abcdef' * 4
RECOVERY = b'a passphrase that the tenant added'
SMALL_ARGON2 = '--pbkdf-memory=32', '--pbkdf-force-iterations=4'
#: Room for a few slots is quicker to wipe than 16 MiB.
SMALL = {
    'luks1': ('--type=luks1', '--key-size=256'),
    'luks2': ('--luks2-keyslots-size=992k', '--offset=2048'),
}


def ask(relay, action, argument):
    return relay.control(
        'service', service='encrypt', action=action, argument=str(argument)
    )


def add(relay, key):
    return ask(relay, 'add-key', key.hex())


def remove(relay, old, kept):
    return ask(relay, 'remove-key', f'{old.hex()} {kept.hex()}')


def digest(relay):
    return relay.control('status')['services'][0]['header_digest']


def slots(volume):
    return sorted(cryptsetup.metadata(volume.path)['keyslots'])


@pytest.fixture
def old(key_file):
    return key_file.read_bytes()


@pytest.fixture
def version():
    return 'luks2'


@pytest.fixture
def volume(tgtd, key_file, version):
    made = tgtd.add_target('disk', 3 * MIB)
    cryptsetup.run('luksFormat', *CHEAP, *SMALL[version], made.path, key_file)
    return made


@pytest.fixture
def relay(tapped, encrypt):
    return tapped(*encrypt)


def test_a_rotation_under_load(tgtd, old, encrypt, key_file, tmp_path):
    volume = tgtd.add_target('large', 24 * MIB)
    ledger = tmp_path / 'ledger'
    harness.run_relay('--format', *encrypt, volume.url)
    material = volume.path.read_bytes()[32768:][:32]
    with (
        harness.Relay(volume.url, tmp_path, *encrypt) as relay,
        harness.Load(relay.url, ledger=ledger) as load,
    ):
        digests = [digest(relay)]
        load.wait_for_writes(20)
        digests += [add(relay, NEW)['header_digest'] for _ in range(2)]
        assert opens(volume.path, old) and opens(volume.path, NEW)
        digests += [remove(relay, old, NEW)['header_digest'] for _ in range(2)]
        load.finish()
        assert digest(relay) == digests[-1]
        assert len(relay.events('header-changed')) == 2
        shown = f'{relay.events()}{relay.process.output}'
    assert [digests.index(each) for each in digests] == [0, 1, 1, 3, 3]
    assert opens(volume.path, NEW) and not opens(volume.path, old)
    assert material not in volume.path.read_bytes()
    assert NEW.decode() not in shown and NEW.hex() not in shown

    key_file.write_bytes(NEW)
    with harness.Relay(volume.url, tmp_path, *encrypt) as relay:
        assert digest(relay) == digests[-1]
        assert harness.run_load(relay.url, 0, ledger=ledger).verified > 0


def crashes(before, requests):
    """Every way in which a power cut could leave the disk, by sample.

    Until a flush, any of the sectors that were written may be on the disk.
    """
    chance = random.Random(3)
    durable, pending = bytearray(before), {}
    for pdu in requests:
        if pdu.is_command(SYNCHRONIZE_CACHE):
            for at, sector in pending.items():
                durable[at : at + 512] = sector
            if pending:
                yield bytes(durable)
            pending = {}
        elif pdu.is_command(WRITE_10):
            start = 512 * int.from_bytes(pdu.cdb[2:6])
            data = b''.join(r.data for r in requests if r.tag == pdu.tag)
            assert len(data) == 512 * int.from_bytes(pdu.cdb[7:9])
            written = {
                start + at: data[at : at + 512]
                for at in range(0, len(data), 512)
            }
            pending |= written
            some = chance.sample(list(pending), len(pending) // 2)
            for landed in [start], list(written)[1:], some:
                disk = durable.copy()
                for at in landed:
                    disk[at : at + 512] = pending[at]
                yield bytes(disk)
    assert not pending


@pytest.mark.parametrize('version', SMALL)
@pytest.mark.parametrize('step', ['add', 'remove'])
def test_a_torn_write_anywhere_needs_no_hand(
    volume, tap, relay, old, key_file, encrypt, step
):
    def take_step():
        reply = add(relay, NEW) if step == 'add' else remove(relay, old, NEW)
        assert reply['ok'], reply

    material = volume.path.read_bytes()[65536:][:32]
    if step == 'remove':
        add(relay, NEW)
        key_file.write_bytes(NEW)
    before = volume.path.read_bytes()
    tap.requests.clear()
    take_step()

    disks = dict.fromkeys(crashes(before, tap.requests))
    for disk in disks:
        cryptsetup.overwrite(volume.path, 0, disk)
        assert opens(volume.path, key_file.read_bytes())
        harness.run_relay('--check', *encrypt, volume.url)
        take_step()
        assert opens(volume.path, NEW)
        assert opens(volume.path, old) == (step == 'add')
        assert (material in volume.path.read_bytes()) == (step == 'add')
    assert len(disks) >= 5


@pytest.mark.parametrize('bad', [0, 1])
def test_a_bad_copy_is_mended_before_the_good_one_is_touched(
    volume, tap, relay, old, encrypt, bad
):
    cryptsetup.overwrite(volume.path, bad * cryptsetup.COPY_SIZE, bytes(4096))
    before = volume.path.read_bytes()
    assert add(relay, NEW)['ok']
    assert harness.run_relay('--check', *encrypt, volume.url).stderr == ''
    for disk in dict.fromkeys(crashes(before, tap.requests)):
        cryptsetup.overwrite(volume.path, 0, disk)
        assert opens(volume.path, old)


def test_a_kill_at_every_flush(volume, tap, relay, old, key_file):
    def kill_at_flush(pdu):
        if pdu.is_command(SYNCHRONIZE_CACHE) and next(countdown) == 0:
            relay.process.signal(signal.SIGKILL)

    before = volume.path.read_bytes()
    for number in itertools.count(1):
        countdown = itertools.count(number - 1, -1)
        tap.on_request = kill_at_flush
        try:
            assert add(relay, NEW)['ok']
            key_file.write_bytes(NEW)
            assert remove(relay, old, NEW)['ok']
            break
        except ValueError:  # No reply came.
            relay.wait()
        finally:
            tap.on_request = lambda pdu: None
        assert opens(volume.path, key_file.read_bytes())
        relay.start()
        assert add(relay, NEW)['ok'] and remove(relay, old, NEW)['ok']
        assert slots(volume) == ['1']
        cryptsetup.overwrite(volume.path, 0, before)
        key_file.write_bytes(old)
    assert number > 7


def test_a_failed_write_is_reported_with_the_digest_it_left(
    volume, tap, relay, old, tmp_path
):
    def fail_second_copy(reply):
        second_copy = rawiscsi.cdb_10(WRITE_10, 32, 32)
        is_status = reply.opcode == rawiscsi.RESPONSE
        if is_status and tap.command_of(reply).startswith(second_copy):
            return tap.fail_reply(reply, 0x02, 0x030C00)

    before = digest(relay)
    tap.on_reply = fail_second_copy
    assert 'cannot write' in add(relay, NEW)['error']
    assert digest(relay) != before
    assert opens(volume.path, old)


def test_a_write_that_storage_garbles_is_noticed(tap, relay):
    def garble(pdu):
        if pdu.is_command(WRITE_10) and int.from_bytes(pdu.cdb[7:9]) > 100:
            pdu.data = bytes(512) + pdu.data[512:]

    tap.on_request = garble
    assert 'does not read back' in add(relay, NEW)['error']


def test_the_last_key_is_never_removed(volume, relay, old):
    before = volume.path.read_bytes()
    assert 'key to keep does not open' in remove(relay, old, NEW)['error']
    assert add(relay, old)['ok'] and remove(relay, old, old)['ok']
    assert volume.path.read_bytes() == before
    for alias in old + b'\n', b'\xef\xbb\xbf' + old:
        assert remove(relay, alias, old)['ok']
        assert remove(relay, old, alias)['ok']
    assert opens(volume.path, old)


@pytest.mark.parametrize('saved', [b'%s\n', b'\xef\xbb\xbf%s\r\n'])
@pytest.mark.parametrize('named_as_saved', [True, False])
def test_both_slots_of_a_key_file_come_and_go(
    volume, relay, old, saved, named_as_saved
):
    assert add(relay, saved % NEW)['ok']
    assert opens(volume.path, NEW) and opens(volume.path, saved % NEW)
    assert remove(relay, saved % NEW if named_as_saved else NEW, old)['ok']
    assert slots(volume) == ['0']


def test_the_tenants_own_slots_stay(volume, relay, old, key_file):
    cryptsetup.add_key(volume.path, key_file, RECOVERY, *SMALL_ARGON2)
    unbound = '--unbound', '--key-size=128', *CHEAP
    cryptsetup.run('luksAddKey', *unbound, volume.path, key_file)
    assert add(relay, NEW)['ok'] and remove(relay, old, NEW)['ok']
    assert slots(volume) == ['1', '2', '3']
    assert opens(volume.path, RECOVERY)
    assert remove(relay, RECOVERY, NEW)['ok']
    assert slots(volume) == ['2', '3']


def test_a_slot_too_large_for_the_memory_is_never_tried(
    volume, relay, old, key_file, encrypt, refusal
):
    cryptsetup.add_key(volume.path, key_file, RECOVERY, *SMALL_ARGON2)
    cryptsetup.inflate(volume.path, 1)
    assert add(relay, NEW)['ok'] and remove(relay, old, NEW)['ok']
    [warning] = relay.events('slot-not-tried')
    assert 'key slot 1 needs 2097184 MiB' in warning['reason']
    assert 'cannot tell' in remove(relay, RECOVERY, NEW)['error']
    assert slots(volume) == ['1', '2']

    key_file.write_bytes(NEW)
    harness.run_relay('--check', *encrypt, volume.url)
    key_file.write_bytes(RECOVERY)
    assert 'key slot 1 needs' in refusal('--check', *encrypt, volume.url)


def test_a_removal_beside_a_slot_too_large_can_be_repeated(
    volume, relay, old, key_file
):
    chosen = b'a chosen passphrase'
    cryptsetup.add_key(volume.path, key_file, chosen, *SMALL_ARGON2)
    cryptsetup.add_key(volume.path, key_file, RECOVERY, *SMALL_ARGON2)
    cryptsetup.inflate(volume.path, 2)
    first = remove(relay, chosen, old)
    assert first['ok'] and slots(volume) == ['0', '2']
    relay.kill()
    relay.start()
    assert remove(relay, chosen, old) == first
    assert 'cannot tell' in remove(relay, RECOVERY, old)['error']


def test_a_slot_set_to_be_ignored_opens_nothing_but_is_removed(
    volume, relay, old, encrypt, refusal
):
    assert add(relay, NEW)['ok']
    cryptsetup.run('config', '--priority=ignore', '--key-slot=0', volume.path)
    assert 'wrong key' in refusal('--check', *encrypt, volume.url)
    assert remove(relay, old, NEW)['ok']
    assert slots(volume) == ['1']


@pytest.mark.parametrize(
    ('version', 'room', 'cause'),
    [('luks1', 8, 'all 8 key slots are taken'), ('luks2', 3, 'No space')],
)
def test_a_full_header_is_left_alone(volume, relay, key_file, room, cause):
    for number in range(room - 2):
        cryptsetup.add_key(volume.path, key_file, b'%d' % number)
    before = volume.path.read_bytes()
    assert cause in add(relay, NEW + b'\n')['error']  # That takes two slots.
    assert volume.path.read_bytes() == before
    assert add(relay, NEW)['ok'] and add(relay, NEW)['ok']


def test_a_replaced_header_is_left_alone(volume, relay, old, key_file):
    cryptsetup.run(
        'luksFormat', *CHEAP, *SMALL['luks2'], volume.path, key_file
    )
    before = volume.path.read_bytes()
    assert not add(relay, NEW)['ok']
    assert 'was replaced' in remove(relay, NEW, old)['error']
    assert volume.path.read_bytes() == before


def test_an_action_blocks_nothing_and_a_stop_waits_for_it(volume, tap, relay):
    tap.hold_at(WRITE_10)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        adding = pool.submit(add, relay, NEW)
        tap.wait_until_held()
        assert add(relay, NEW)['retry']
        with Initiator(relay.url) as session:
            assert session.login().ping().opcode == rawiscsi.NOP_IN
            relay.process.signal(signal.SIGTERM)
            assert session.is_dropped()
        tap.flowing.set()
        assert adding.result()['ok']
    assert relay.wait() == 0
    assert opens(volume.path, NEW)


def test_mistakes_are_named_and_not_quoted(relay):
    for action, argument, cause in [
        ('add-key', '', 'a key, in hex'),
        ('add-key', 'hush', 'a key, in hex'),
        ('add-key', 'abc', 'a key, in hex'),
        ('add-key', 'ab cd', 'a key, in hex'),
        ('remove-key', 'ab', 'the key to keep'),
        ('remove-key', 'ab ', 'the key to keep'),
        ('header-backup', 'hush', 'an absolute path'),
        ('header-backup', '/none/backup', 'No such file'),
        ('hush', '', 'unknown action'),
    ]:
        error = ask(relay, action, argument)['error']
        assert cause in error and 'hush' not in error


@pytest.mark.parametrize('version', SMALL)
def test_a_backup_restores_the_header(volume, relay, old, version, tmp_path):
    add(relay, NEW)
    remove(relay, old, NEW)
    if version == 'luks2':
        cryptsetup.overwrite(volume.path, 4200, b'!')
    saved = tmp_path / 'backup'
    reply = ask(relay, 'header-backup', saved)
    assert reply['header_digest'] == digest(relay)
    assert saved.stat().st_mode & 0o777 == 0o600

    # The extents alone, padded with zeroes, are the whole of it.
    backup, used = bytearray(reply['size']), b''
    for extent in reply['extents'].split():
        offset, length = map(int, extent.split(':'))
        used += saved.read_bytes()[offset:][:length]
        backup[offset : offset + length] = used[-length:]
    assert backup == saved.read_bytes()
    assert len(used) < 300_000
    assert hashlib.sha256(used).hexdigest() == reply['header_digest']

    cryptsetup.overwrite(volume.path, 0, os.urandom(MIB))
    detached = 'open', '--test-passphrase', '--header', saved, volume.path
    cryptsetup.run(*detached, input=NEW.decode())
    cryptsetup.run(
        'luksHeaderRestore', '--header-backup-file', saved, volume.path
    )
    assert opens(volume.path, NEW) and not opens(volume.path, old)
