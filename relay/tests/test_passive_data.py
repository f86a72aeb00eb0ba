"""Passive mode: the services see each byte once, at its place."""

import random
import subprocess

import passive_mode
from passive_mode import Host
from passive_mode import ciphered
from passive_mode import stored
import pytest
import rawiscsi
from rawiscsi import FINAL
from rawiscsi import NO_TAG
from rawiscsi import Pdu
from rawiscsi import cdb_10
from rawiscsi import cdb_16
import tap as tapping

import harness
from harness import MIB

BOTH = {'HeaderDigest': 'CRC32C', 'DataDigest': 'CRC32C'}
EITHER = dict.fromkeys(BOTH, 'CRC32C,None')


@pytest.fixture
def relay(volume, cipher, tmp_path):
    with passive_mode.relay(volume.url, tmp_path, *cipher) as running:
        yield running


def qemu_io(url, *commands):
    options = [part for command in commands for part in ('-c', command)]
    result = subprocess.run(
        ['qemu-io', '-f', 'raw', '-d', 'unmap', *options, url],
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_both_modes_read_what_the_other_wrote(relay, volume, cipher, tmp_path):
    qemu_io(relay.url, 'write -P 0x11 512 3M', 'write -z -u 1M 1M')
    assert stored(volume, 512, 4096) == ciphered(b'\x11' * 4096, 512)
    with harness.Relay(
        volume.url, tmp_path, *cipher, listen='127.0.0.1:3270'
    ) as active:
        qemu_io(
            active.url,
            'read -P 0x11 512 1023k',
            'read -P 0 1M 1M',
            'read -P 0x11 2M 1M',
            'write -P 0x22 5M 3M',
            'write -z 6M 1M',
        )
    qemu_io(
        relay.url,
        'read -P 0x22 5M 1M',
        'read -P 0 6M 1M',
        'read -P 0x22 7M 1M',
    )


@pytest.mark.parametrize(
    ('block_size', 'parameters'),
    [
        (512, {'MaxRecvDataSegmentLength': 16777215}),
        (512, {'InitialR2T': 'No', 'HeaderDigest': 'CRC32C'}),
        (4096, {'ImmediateData': 'No'}),
    ],
)
def test_a_verifying_load(tgtd, cipher, tmp_path, block_size, parameters):
    volume = tgtd.add_target(
        'disk', block_size=block_size, parameters=parameters
    )
    with passive_mode.relay(volume.url, tmp_path, *cipher) as relay:
        report = harness.run_load(
            relay.url,
            0.4,
            verify=True,
            depth=16,
            size=f'{block_size}:1m',
            flush=2,
            header_digest='HeaderDigest' in parameters,
        )
    assert report.verified > 0
    assert harness.LOAD_MARKER not in volume.path.read_bytes()


class Scatterer:
    """Runs commands at once, in PDUs and TCP segments of any size."""

    def __init__(self, host, chance):
        self.host, self.chance = host, chance
        self.writes, self.reads = {}, {}
        self.segment = int(host.agreed['MaxRecvDataSegmentLength'])
        self.first_burst = int(host.agreed['FirstBurstLength'])

    def send(self, pdu):
        rest = pdu.encode(self.host.digests)
        while rest:
            cut = self.chance.choice([1, 7, 47, 49, 51, 333, 5000])
            self.host.socket.sendall(rest[:cut])
            rest = rest[cut:]

    def send_data(self, tag, transfer_tag, at, end):
        for number in range(end - at):
            stop = min(end, at + self.chance.randint(1, self.segment))
            fields = {16: tag, 20: transfer_tag, 36: number, 40: at}
            data = self.writes[tag][at:stop]
            flags = FINAL * (stop == end)
            self.send(Pdu.make(rawiscsi.DATA_OUT, flags, fields, data))
            if (at := stop) == end:
                return

    def start_write(self, cdb, data):
        most = min(len(data), self.first_burst)
        immediate = self.chance.randint(0, min(most, self.segment))
        unasked = self.chance.choice([immediate, most])
        command = self.host.request(
            rawiscsi.COMMAND,
            rawiscsi.WRITES | FINAL * (unasked == immediate),
            {20: len(data), 32: cdb},
            data[:immediate],
        )
        self.writes[command.tag] = data
        self.send(command)
        self.send_data(command.tag, NO_TAG, immediate, unasked)

    def start_read(self, cdb, expected):
        command = self.host.request(
            rawiscsi.COMMAND,
            rawiscsi.READS | FINAL,
            {20: len(expected), 32: cdb},
        )
        self.reads[command.tag] = expected
        self.send(command)

    def finish(self):
        while self.writes or self.reads:
            pdu = self.host.receive()
            at = pdu.word(40)
            if pdu.opcode == rawiscsi.R2T:
                self.send_data(pdu.tag, pdu.word(20), at, at + pdu.word(44))
                continue
            assert pdu.header[3] == 0
            if pdu.opcode == rawiscsi.RESPONSE:
                del self.writes[pdu.tag]
                continue
            expected = self.reads[pdu.tag]
            assert pdu.data == expected[at : at + len(pdu.data)]
            if pdu.header[1] & 0x01:
                assert at + len(pdu.data) == len(self.reads.pop(pdu.tag))


def any_cdb(chance, writes, first, count):
    twelve = first.to_bytes(4) + count.to_bytes(4)
    opcodes = [0x08, 0x28, 0xA8, 0x88]
    six, ten, twelfth, sixteen = (code + 2 * writes for code in opcodes)
    verified = 4 * writes * chance.randrange(2)
    return chance.choice(
        [
            bytes([six]) + first.to_bytes(3) + bytes([count]),
            cdb_10(ten + verified, first, count),
            bytes([twelfth + verified, 0]) + twelve,
            cdb_16(sixteen + verified, first, count),
        ]
    )


@pytest.mark.parametrize('seed', range(4))
def test_data_in_any_pieces(tgtd, cipher, tmp_path, seed):
    chance = random.Random(seed)
    lanes, lane = 6, 48
    volume = tgtd.add_target(
        'disk',
        parameters={
            **EITHER,
            'InitialR2T': 'No',
            'MaxRecvDataSegmentLength': chance.randrange(513, 5000, 2),
        },
    )
    keys = {
        'HeaderDigest': 'CRC32C' if seed & 1 else 'None',
        'DataDigest': 'CRC32C' if seed & 2 else 'None',
        'InitialR2T': 'No',
        # tgt's padding overwrites the start of the Data-In that follows.
        'MaxRecvDataSegmentLength': chance.randrange(516, 5000, 8),
        'FirstBurstLength': chance.randrange(513, 6000, 2),
        'MaxBurstLength': chance.randrange(6001, 9000, 2),
    }
    model = bytearray(ciphered(bytes(lanes * lane * 512)))
    with (
        passive_mode.relay(volume.url, tmp_path, *cipher) as relay,
        Host(relay.url) as host,
    ):
        scatterer = Scatterer(host.login(**keys), chance)
        assert sum(host.digests) == seed.bit_count()
        for _ in range(15):
            for index in range(lanes):
                count = chance.randint(1, lane)
                first = index * lane + chance.randint(0, lane - count)
                place = slice(first * 512, (first + count) * 512)
                writes = chance.random() < 0.5
                cdb = any_cdb(chance, writes, first, count)
                if writes:
                    model[place] = chance.randbytes(count * 512)
                    scatterer.start_write(cdb, bytes(model[place]))
                else:
                    scatterer.start_read(cdb, bytes(model[place]))
            scatterer.finish()
    assert stored(volume, 0, len(model)) == ciphered(bytes(model))


@pytest.mark.parametrize('keys', [{}, BOTH])
def test_reads_in_odd_pieces(volume, cipher, tmp_path, keys):
    data = random.Random(0).randbytes(32768)
    with (
        harness.Relay(volume.url, tmp_path, listen='127.0.0.1:3270') as active,
        passive_mode.relay(active.url, tmp_path, *cipher) as relay,
        Host(relay.url) as host,
    ):
        host.login(MaxRecvDataSegmentLength=1021, **keys)
        host.write(3, data)
        assert host.read(3, 64) == data


def test_the_largest_pdus_with_digests(tgtd, cipher, tmp_path):
    large = {'MaxRecvDataSegmentLength': MIB, 'MaxBurstLength': MIB}
    volume = tgtd.add_target('disk', parameters=BOTH | large)
    data = random.Random(0).randbytes(MIB)
    with (
        passive_mode.relay(volume.url, tmp_path, *cipher) as relay,
        Host(relay.url) as host,
    ):
        host.login(**BOTH, **large)
        assert host.agreed['MaxRecvDataSegmentLength'] == '262144'
        host.write(0, data, segment=262144)
        assert host.read(0, len(data) // 512) == data


def test_blocks_past_two_tebibytes(tgtd, cipher, tmp_path):
    volume = tgtd.add_target('disk', 3 << 40)
    last = (3 << 40) // 512 - 1
    with (
        passive_mode.relay(volume.url, tmp_path, *cipher) as relay,
        Host(relay.url) as host,
    ):
        host.login().write(last, b'x' * 512)
        assert host.run(b'\x25', 8).data[:4] == b'\xff' * 4
        assert host.run(cdb_16(0x88, last, 2), 1024).sense == 0x052100
    assert stored(volume, last * 512, 512) == ciphered(b'x' * 512, last * 512)


@pytest.mark.parametrize(
    ('place', 'part'), [(35, 'header'), (100, 'data'), (-1, 'data')]
)
def test_a_damaged_request_is_not_made_good(
    tgtd, cipher, tmp_path, place, part
):
    volume = tgtd.add_target('disk', parameters=BOTH)
    with (
        passive_mode.relay(volume.url, tmp_path, *cipher) as relay,
        Host(relay.url) as host,
    ):
        host.login(**BOTH)
        fields = {20: 512, 32: cdb_10(rawiscsi.WRITE_10, 0, 1)}
        flags = FINAL | rawiscsi.WRITES
        command = host.request(rawiscsi.COMMAND, flags, fields, b'x' * 512)
        damaged = bytearray(command.encode(host.digests))
        damaged[place] ^= 1
        host.socket.sendall(damaged)
        assert host.is_dropped()
        [logout] = relay.events('logout')
    assert f"initiator: a PDU's {part} failed its digest" in logout['reason']
    assert not any(volume.path.read_bytes()[:MIB])


def test_a_damaged_reply_is_not_made_good(tgtd, cipher, tmp_path):
    volume = tgtd.add_target('disk', parameters=BOTH)
    with (
        tapping.Tap(volume) as tap,
        passive_mode.relay(tap.url, tmp_path, *cipher) as relay,
        Host(relay.url) as host,
    ):
        host.login(**BOTH)
        tap.on_reply = lambda pdu: Pdu(pdu.header, b'x' * len(pdu.data))
        with pytest.raises(ConnectionError):
            host.read(0, 1)
        tap.on_reply = lambda pdu: None
        [logout] = relay.events('logout')
    assert logout['reason'] == "the storage: a PDU's data failed its digest"


def test_data_that_is_no_block_is_wiped(tap, volume, cipher, tmp_path):
    with (
        passive_mode.relay(tap.url, tmp_path, *cipher) as relay,
        Host(relay.url) as host,
    ):
        host.login()
        surplus = host.run(cdb_10(0x2A, 0, 1), data=b'plain---' * 256)
        assert (surplus.sense, surplus.residual) == (0, 1536)
        host.run(cdb_10(0x28, 0, 1), data=b'plain---' * 64, immediate=512)
        host.run(cdb_10(0x41, 0, 9), data=b'plain---' * 64, immediate=256)
    assert not any(b'plain' in pdu.data for pdu in tap.requests)
    assert stored(volume, 0, 1024) == ciphered(b'plain---' * 64) + bytes(512)


@pytest.mark.parametrize('mistake', ['tag', 'offset', 'same tag'])
def test_data_with_no_place_ends_the_session(relay, volume, mistake):
    with Host(relay.url) as host:
        command = host.login().start(cdb_10(0x2A, 0, 1), writes=512)
        fields = {16: command.tag, 20: host.receive().word(20), 40: 0}
        if mistake == 'same tag':
            host.send(command)
        else:
            fields[16 if mistake == 'tag' else 40] += 1
            host.send(Pdu.make(rawiscsi.DATA_OUT, FINAL, fields, b'x' * 512))
        assert host.is_dropped()
    assert not any(stored(volume, 0, 1024))


def test_an_aborted_commands_tag_is_free_again(relay, volume):
    with Host(relay.url) as host:
        tag = host.login().start(cdb_10(0x2A, 0, 1), writes=512).tag
        assert host.receive().opcode == rawiscsi.R2T
        host.ask(rawiscsi.TASK | rawiscsi.IMMEDIATE, FINAL | 1, {20: tag})
        fields = {16: tag, 20: 512, 32: cdb_16(0x8A, 8, 1)}
        flags = FINAL | rawiscsi.WRITES
        reply = host.ask(rawiscsi.COMMAND, flags, fields, b'b' * 512)
        assert (reply.tag, reply.header[3]) == (tag, 0)
    assert stored(volume, 4096, 512) == ciphered(b'b' * 512, 4096)


def resident(relay):
    with open(f'/proc/{relay.process.pid}/statm') as statm:
        return int(statm.read().split()[1]) * 4096


def test_an_initiator_that_does_not_read_takes_no_memory(relay):
    with Host(relay.url) as idle, Host(relay.url) as busy:
        idle.login(), busy.login()
        before = resident(relay)
        for _ in range(12):
            idle.start(cdb_16(0x88, 0, 8192), reads=4 * MIB)
        for _ in range(200):
            busy.write(100000, b'x' * 512)
        assert relay.control('status')['counters']['reads'] < 12
        assert resident(relay) - before < 8 * MIB

        expected = ciphered(bytes(4 * MIB))
        for _ in range(12 * 4 * MIB // 8192):
            pdu = idle.receive()
            assert pdu.data == expected[pdu.word(40) : pdu.word(40) + 8192]


def test_storage_that_does_not_read_takes_no_memory(tap, cipher, tmp_path):
    with (
        passive_mode.relay(tap.url, tmp_path, *cipher) as relay,
        Host(relay.url) as host,
    ):
        host.login()
        before = resident(relay)
        tap.flowing.clear()
        fields = {16: NO_TAG, 20: NO_TAG}
        nop = host.request(rawiscsi.IMMEDIATE, FINAL, fields, bytes(8192))
        host.socket.settimeout(0.5)
        with pytest.raises(TimeoutError):
            for _ in range(256 * MIB // 8192):
                host.send(nop)
        assert resident(relay) - before < 8 * MIB
        tap.cut()
