"""What a hostile box says, and which bytes of it reach the target."""

import contextlib
import itertools
import random
import socket

import guarding
import pytest
import rawiscsi
from rawiscsi import COMMAND
from rawiscsi import DATA_OUT
from rawiscsi import FINAL
from rawiscsi import IMMEDIATE
from rawiscsi import LOGIN
from rawiscsi import READS
from rawiscsi import TASK
from rawiscsi import WRITES

import harness

TARGET = 'iqn.test:mine'
NAMES = f'InitiatorName={guarding.INITIATOR}\0TargetName={TARGET}\0'
#: Login flags: on to the operational stage, stay in it, and finish.
ONWARD, STAY, FINISH = 0x81, 0x04, 0x87
OWN_LUN = b'\0\1'


def login(keys, flags=FINISH, fields=None):
    pdu = rawiscsi.Pdu.make(
        LOGIN | IMMEDIATE, flags, fields or {}, keys.encode('latin-1')
    )
    return bytes(pdu)


def request(opcode, flags=FINAL, lun=OWN_LUN, cdb=b'', data=b'', **at):
    fields = {8: lun, 20: len(data), 32: cdb}
    fields |= {int(name[1:]): value for name, value in at.items()}
    return bytes(rawiscsi.Pdu.make(opcode, flags, fields, data))


HELLO = login(NAMES)
PING = request(rawiscsi.NOP_OUT)


class Scene:
    def __init__(self, guard, witness):
        self.guard, self.witness = guard, witness
        self._boxes = itertools.count()

    def play(self, *pieces, lun=1):
        """Talk until the guard hangs up. Return what passed, and its log."""
        # A new box's leg has a new allowance of logins and of log lines.
        box = str(next(self._boxes))
        self.guard.open(
            guarding.leg(4000, self.witness.portal, TARGET, box=box, lun=lun)
        )
        self.replies = b''
        with self.dial() as connection, contextlib.suppress(ConnectionError):
            for piece in pieces:
                if callable(piece):
                    piece(connection)
                else:
                    connection.sendall(piece)
            while more := connection.recv(65536):
                self.replies += more
        notes = '\n'.join(self.guard.notes())
        return b''.join(self.witness.collect()), notes

    def dial(self):
        connection = socket.create_connection(('127.0.0.1', 4000), 60)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def until(self, expected):
        """Make a pause that lasts until the target has had these bytes."""
        return lambda _: harness.wait_for(
            lambda: self.witness.latest == expected, 'the bytes arrive'
        )


@pytest.fixture(scope='module')
def stage(tmp_path_factory):
    with (
        harness.private_network(),
        guarding.Witness() as witness,
        harness.Guard(tmp_path_factory.mktemp('guard')) as guard,
    ):
        yield Scene(guard, witness)


@pytest.fixture
def scene(stage):
    stage.witness.answer, stage.witness.status = b'', 0
    return stage


BAD_FIRST = {
    'target iqn.test:other': login(NAMES.replace('mine', 'other')),
    'target iqn.test:MINE': login(NAMES.replace('mine', 'MINE')),
    'target iqn.test:mine2': login(NAMES.replace('mine', 'mine2')),
    'target iqn.test:min': login(NAMES.replace('mine', 'min')),
    'target iqn.test:??[2J?': login(NAMES.replace('mine', '\n\x1b[2J\xff')),
    'target (none)': login(f'InitiatorName={guarding.INITIATOR}\0'),
    'initiator iqn.test:host': login(NAMES.replace('raw', 'host')),
    'initiator (none)': login(f'TargetName={TARGET}\0'),
    'type Discovery': login(f'{NAMES}SessionType=Discovery\0'),
    'type normal': login(f'{NAMES}SessionType=normal\0'),
    'a second TargetName': login(f'{NAMES}TargetName=iqn.test:other\0'),
    'a second InitiatorName': login(NAMES * 2),
    'key targetname': login(f'{NAMES}targetname=iqn.test:other\0'),
    'key  TargetName': login(f'{NAMES} TargetName=iqn.test:other\0'),
    'key TARGETNAME': login(f'{NAMES}TARGETNAME=NotUnderstood\0'),
    'key SendTargets': login(f'{NAMES}SendTargets=All\0'),
    'key OFMarker': login(f'{NAMES}OFMarker=Yes\0'),
    'key ErrorRecoveryLevel': login(f'{NAMES}ErrorRecoveryLevel=2\0'),
    'key HeaderDigest': login(f'{NAMES}HeaderDigest=crc32c\0'),
    'key DataDigest': login(f'{NAMES}DataDigest=CRC32C\0', ONWARD),
    'malformed login keys': login(NAMES[:-1]),
    'malformed': login(f'{NAMES}TargetName\0'),
    'continue in another PDU': login(NAMES, 0x44),
    'joins another session': login(NAMES, fields={14: b'\0\1'}),
    'additional header': login(NAMES, fields={4: b'\1'}),
    'over 8192 bytes': login(NAMES + '\0' * 8192),
    'padding': login(NAMES + '\0')[:-1] + b'x',
    'opcode 0x1 ': request(COMMAND),
    'opcode 0xc3': b'\xc3' + HELLO[1:],
}


@pytest.mark.parametrize('cause', BAD_FIRST)
def test_a_bad_login_never_reaches_the_target(scene, cause):
    passed, notes = scene.play(BAD_FIRST[cause])
    assert passed == b''
    assert cause in notes


BAD_LATER = {
    'a second TargetName': login('TargetName=iqn.test:other\0'),
    'a second InitiatorName': login('InitiatorName=iqn.test:host\0'),
    'type Discovery': login('SessionType=Discovery\0'),
    'a second HeaderDigest': login('HeaderDigest=None\0'),
    'opcode 0x1 ': request(COMMAND),
}


@pytest.mark.parametrize('cause', BAD_LATER)
def test_a_login_cannot_change_its_mind(scene, cause):
    first = login(f'{NAMES}HeaderDigest=None\0', STAY)
    passed, notes = scene.play(first + BAD_LATER[cause])
    assert passed == first
    assert cause in notes


def test_a_login_may_repeat_what_has_been_settled(scene):
    scene.witness.answer = b'HeaderDigest=None\0'
    first = login(f'{NAMES}HeaderDigest=None,CRC32C\0InitialR2T=No\0', STAY)
    good = first + login('HeaderDigest=None\0InitialR2T=Yes\0') + PING
    assert scene.play(good, scene.until(good), HELLO)[0] == good

    passed, notes = scene.play(first + login('HeaderDigest=CRC32C\0'))
    assert passed == first
    assert 'a second HeaderDigest' in notes


def test_a_target_cannot_change_its_mind(scene):
    def reconsider(connection):
        connection.recv(48, socket.MSG_WAITALL)
        scene.witness.answer = b'HeaderDigest=CRC32C\0'

    scene.witness.answer = b'HeaderDigest=None\0'
    first = login(f'{NAMES}HeaderDigest=None,CRC32C\0', STAY)
    last = login('HeaderDigest=None\0')
    passed, notes = scene.play(first, reconsider, last + PING)
    assert passed == first + last
    assert "the target's malformed keys" in notes


def test_a_login_cannot_go_on_for_ever(scene):
    step = login(NAMES, STAY)
    passed, notes = scene.play(step * 20)
    assert passed == step * 16
    assert 'over 16 steps' in notes


def command(opcode, *rest, flags=FINAL, **fields):
    return request(COMMAND, flags, cdb=bytes([opcode, *rest]), **fields)


BAD_REQUESTS = {
    'a second login': HELLO,
    'SendTargets': request(rawiscsi.TEXT, data=b'SendTargets=All\0'),
    'LUN at 0002000000000000': command(0x28, lun=b'\0\2'),
    'LUN at 0000000000000000': command(0x28, lun=b'\0\0'),
    'LUN at 4001000000000000': command(0x28, lun=b'\x40\1'),
    'LUN at 0001000200000000': command(0x28, lun=b'\0\1\0\2'),
    'LUN at 0003': command(0x12, 1, 0x83, lun=b'\0\3'),
    'LUN at 0004': request(DATA_OUT, lun=b'\0\4'),
    'LUN at 0005': request(TASK, FINAL | 5, lun=b'\0\5'),
    'command 0x83': command(0x83),  # EXTENDED COPY
    'command 0x5f': command(0x5F),  # PERSISTENT RESERVE OUT
    'command 0x3b': command(0x3B),  # WRITE BUFFER
    'function 6': request(TASK, FINAL | 6),  # Target resets
    'function 7': request(TASK, FINAL | 7),
    'additional header': command(0x28, _4=b'\1'),
    'no use for': command(0x28, flags=FINAL | READS, data=PING),
    '0x35 with data going': command(0x35, flags=FINAL | READS, _20=512),
    '0x2a with data going': command(0x2A, flags=FINAL | READS, _20=512),
    '0x28 with data going': command(0x28, flags=FINAL | WRITES, data=PING),
    'moves 33554433 bytes': command(0x28, flags=READS, _20=(32 << 20) + 1),
    'moves 4294967295 bytes': command(0x2A, flags=WRITES, _20=-1),
    'no write is waiting': request(DATA_OUT, data=PING),
    'data with opcode 0x6': request(rawiscsi.LOGOUT, data=PING),
    'data with opcode 0x2': request(TASK, FINAL | 1, data=PING),
    'data with opcode 0': request(rawiscsi.NOP_OUT, data=PING),
    'the target takes 8192': request(DATA_OUT, data=bytes(8196)),
    'opcode 0x10': request(0x10),
    'opcode 0x81': request(0x81),
}


@pytest.mark.parametrize('cause', BAD_REQUESTS)
def test_a_bad_request_behind_the_login_does_not_pass(scene, cause):
    passed, notes = scene.play(HELLO + BAD_REQUESTS[cause] + PING)
    assert passed == HELLO
    assert cause in notes


def write(tag, length, immediate=0):
    data = bytes(immediate)
    return command(0x2A, flags=WRITES, data=data, _16=tag, _20=length)


def data_out(tag, offset, length):
    return request(DATA_OUT, data=bytes(length), _16=tag, _40=offset)


#: What passes, and the data that then does not.
STRAY_DATA = {
    'another tag': (write(1, 512), data_out(2, 0, 512)),
    'a read': (
        command(0x28, flags=FINAL | READS, _16=1, _20=512),
        data_out(1, 0, 512),
    ),
    'too much': (write(1, 1024, 512), data_out(1, 512, 513)),
    'a gap': (write(1, 1024), data_out(1, 512, 512)),
    'an offset that wraps': (write(1, 1024), data_out(1, -512, 1024)),
    'the same twice': (
        write(1, 1024) + data_out(1, 0, 512),
        data_out(1, 0, 512),
    ),
    'all was immediate': (write(1, 512, 512), data_out(1, 512, 0)),
    'all has come': (write(1, 512) + data_out(1, 0, 512), data_out(1, 512, 0)),
    'a smaller namesake': (write(1, 1024) + write(1, 4), data_out(1, 0, 512)),
    'a namesake without data': (
        write(1, 512) + command(0x35, _16=1),
        data_out(1, 0, 512),
    ),
    'the oldest of too many': (
        b''.join(write(tag, 4) for tag in range(4097)) + data_out(1, 0, 4),
        data_out(0, 0, 4),
    ),
}


@pytest.mark.parametrize('case', STRAY_DATA)
def test_data_stays_within_its_write(scene, case):
    before, stray = STRAY_DATA[case]
    good = HELLO + before
    passed, notes = scene.play(good, scene.until(good), stray + HELLO)
    assert passed == good
    assert 'write' in notes


def test_the_data_of_many_writes_may_come_mixed(scene):
    dice = random.Random(0)
    good, left = [HELLO], {}
    for _ in range(3000):
        tag = dice.randrange(100)
        if tag in left:
            sent, length = left.pop(tag)
            more = min(length - sent, dice.randrange(2048))
            good.append(data_out(tag, sent, more))
        else:
            sent, length = 0, dice.randrange(4096)
            more = dice.choice([0, length // 2, length])
            good.append(write(tag, length, more))
        if sent + more < length:
            left[tag] = sent + more, length
    good = b''.join(good)
    assert scene.play(good, scene.until(good), HELLO)[0] == good


@pytest.mark.parametrize(
    ('lun', 'address'), [(0, b'\0\0'), (255, b'\0\xff'), (300, b'\x41\x2c')]
)
def test_what_a_relay_needs_passes(scene, lun, address):
    good = HELLO + b''.join(
        [
            command(0x88, lun=address),
            command(0xA0, lun=b'\0\7'),
            command(0x12, lun=b'\0\7'),
            request(TASK, FINAL | 1, lun=address),
            request(rawiscsi.LOGOUT),
        ]
    )
    passed, _ = scene.play(good, scene.until(good), HELLO, lun=lun)
    assert passed == good


@pytest.mark.parametrize('header_digest', ['None', 'CRC32C'])
@pytest.mark.parametrize('data_digest', ['None', 'CRC32C'])
def test_headers_are_found_where_the_target_finds_them(
    scene, header_digest, data_digest
):
    """Data full of bad headers passes; the first real one does not."""
    dice = random.Random(header_digest + data_digest)
    bad = command(0x28, lun=b'\0\2')
    scene.witness.answer = rawiscsi.encode_keys(
        {'HeaderDigest': header_digest, 'DataDigest': data_digest}
    )
    good = login(f'{NAMES}HeaderDigest=CRC32C,None\0DataDigest=None,CRC32C\0')
    for _ in range(300):
        length = dice.choice([0, 1, 47, 48, 49, dice.randrange(8193)])
        data = (bad * 171)[:length]
        pdu = command(0x2A, flags=FINAL | WRITES, data=data)
        good += pdu[:48] + b'\xff' * 4 * (header_digest != 'None') + pdu[48:]
        good += b'\xff' * 4 * bool(data and data_digest != 'None')
    cuts = sorted([*range(200), *dice.sample(range(200, len(good)), 300)])
    pieces = [good[a:b] for a, b in itertools.pairwise([*cuts, len(good)])]

    passed, notes = scene.play(*pieces, scene.until(good), bad + PING)
    assert passed == good
    assert 'LUN at 0002' in notes


@pytest.mark.parametrize(
    ('offer', 'answer'),
    [
        ('DataDigest=CRC32C\0', ''),
        ('DataDigest=CRC32C\0', 'DataDigest=Reject\0'),
        ('DataDigest=CRC32C,None\0', 'DataDigest=CRC32C,None\0'),
        ('', 'DataDigest=CRC32C\0'),
    ],
)
def test_a_digest_in_doubt_ends_the_login(scene, offer, answer):
    scene.witness.answer = answer.encode()
    passed, notes = scene.play(login(NAMES + offer) + PING)
    assert passed == login(NAMES + offer)
    assert 'DataDigest unsettled' in notes


def test_nothing_follows_a_login_that_the_target_refused(scene):
    scene.witness.status = 0x0201
    assert scene.play(HELLO + PING) == (HELLO, '')


def test_a_redirection_shows_no_address(scene):
    scene.witness.answer = b'TargetAddress=192.0.2.1:3260\0'
    scene.witness.status = 0x0101
    _, notes = scene.play(HELLO)
    assert (scene.replies[36:38], len(scene.replies)) == (b'\1\1', 48)
    assert 'redirection' in notes


def test_urgent_data_does_not_shift_what_the_target_reads(scene):
    def urge(connection):
        connection.send(b'!', socket.MSG_OOB)

    good = HELLO + PING
    pieces = HELLO, scene.until(HELLO), urge, PING, scene.until(good), HELLO
    assert scene.play(*pieces)[0] == good


def mutate(dice, text):
    at = dice.randrange(len(text))
    entry = dice.choice(
        [
            'TargetName=iqn.test:other\0',
            'targetName=iqn.test:other\0',
            'InitiatorName=iqn.test:host\0',
            'SessionType=Discovery\0',
            'MaxBurstLength=512\0',
            NAMES,
            '\0',
            '=',
            'A' * dice.randrange(300),
        ]
    )
    return dice.choice(
        [
            text + entry,
            entry + text,
            text[:at] + entry + text[at:],
            text[:at] + chr(dice.randrange(256)) + text[at + 1 :],
            text[:at] + text[at:].swapcase(),
            text[: at + 1],
        ]
    )


def random_login(dice):
    pdus = []
    for flags in dice.choice([[FINISH], [ONWARD, FINISH], [0, STAY, FINISH]]):
        text = NAMES
        for _ in range(dice.choice([0, 0, 1, 2])):
            text = mutate(dice, text)
        pdu = bytearray(login(text, flags))
        if dice.random() < 0.2:
            # Not the length's upper bytes, for which the guard would wait.
            pdu[dice.choice([0, 1, 4, 7, 14, 15])] ^= 1 << dice.randrange(8)
        pdus.append(bytes(pdu))
    return b''.join(pdus)


@pytest.mark.parametrize('seed', range(4))
def test_no_mangled_login_names_anything_else(scene, seed):
    dice = random.Random(seed)
    allowed = {
        b'targetname': TARGET.encode(),
        b'initiatorname': guarding.INITIATOR.encode(),
        b'sessiontype': b'Normal',
    }
    outcomes = set()
    for _ in range(100):
        passed, notes = scene.play(random_login(dice) + b'\xff' * 512)
        assert notes.isascii() and 'refused' in notes
        outcomes.add(bool(passed))
        while passed:
            length = int.from_bytes(passed[4:8])
            assert passed[0] & 0x3F == LOGIN and not passed[1] & 0x40
            for entry in passed[48 : 48 + length].split(b'\0'):
                key, _, value = entry.partition(b'=')
                assert allowed.get(key.strip().lower(), value) == value
            passed = passed[48 + length + -length % 4 :]
    assert outcomes == {True, False}
