"""Passive mode: no command goes around a service, or to another LUN."""

import os
import struct
import time

import passive_mode
from passive_mode import Host
import pytest
import rawiscsi
from rawiscsi import TEST_UNIT_READY
from rawiscsi import cdb_10
from rawiscsi import cdb_16
from test_growth import grow_as_cinder_does

import harness
from harness import MIB

INVALID_OPCODE, INVALID_FIELD = 0x052000, 0x052400
OUT_OF_RANGE, NO_SUCH_LUN = 0x052100, 0x052500
CAPACITY_CHANGED = 0x062A09
READ_CAPACITY_16 = b'\x9e\x10' + bytes(11) + b'\x20'
GET_LBA_STATUS = b'\x9e\x12' + bytes(11) + b'\x18'
REPORT_LUNS = b'\xa0' + bytes(7) + b'\x01'
UNMAP = cdb_10(0x42, 0, 24)
FIRST_MIB = struct.pack('>HH4xQI4x', 22, 16, 0, 2048)
BLOCK = b'x' * 512


@pytest.fixture
def volume(tgtd):
    return tgtd.add_target('disk', lun_parameters={'thin_provisioning': 1})


@pytest.fixture
def relay(tapped, cipher):
    return tapped('--mode', 'passive', *cipher)


@pytest.fixture
def host(relay):
    with Host(relay.url) as initiator:
        yield initiator.login()


def page(host, code):
    return host.run(bytes([0x12, 1, code, 0, 255]), 255)


def blocks(host):
    return int.from_bytes(host.run(READ_CAPACITY_16, 32).data[:8]) + 1


def test_what_a_service_would_miss_is_refused(host, tap, volume):
    host.write(0, BLOCK * 8)
    before = passive_mode.stored(volume, 0, MIB)
    tap.requests.clear()
    for cdb, data, sense in [
        (cdb_10(0x41, 0, 8), BLOCK, INVALID_OPCODE),  # WRITE SAME
        (cdb_16(0x93, 0, 8, 0x08), bytes(512), INVALID_OPCODE),
        (cdb_16(0x89, 0, 1), BLOCK * 2, INVALID_OPCODE),  # COMPARE AND WRITE
        (cdb_10(0x2F, 0, 1, 0x02), BLOCK, INVALID_OPCODE),  # VERIFY
        (cdb_16(0x8B, 0, 64), BLOCK * 64, INVALID_OPCODE),  # ORWRITE
        (b'\x83', bytes(108), INVALID_OPCODE),  # EXTENDED COPY
        (b'\x04', b'', INVALID_OPCODE),  # FORMAT UNIT
        (b'\x48\x01', b'', INVALID_OPCODE),  # SANITIZE
        (b'\xc7', BLOCK, INVALID_OPCODE),
        (cdb_10(0x2A, 0, 1, 0x20), BLOCK, INVALID_FIELD),  # With protection
        (cdb_10(0x2E, 0, 8, 0x06), BLOCK, INVALID_FIELD),  # One block for all
        (cdb_16(0x8A, 131071, 2), BLOCK * 2, OUT_OF_RANGE),
        (cdb_16(0x8A, 1 << 55, 1), BLOCK, OUT_OF_RANGE),
    ]:
        assert host.run(cdb, data=data).sense == sense, cdb
    for cdb, sense in [
        (cdb_10(0x3E, 0, 512), INVALID_OPCODE),  # READ LONG
        (b'\x3c\x02' + bytes(5) + b'\x02', INVALID_OPCODE),  # READ BUFFER
        (b'\xa3\x0c' + bytes(6) + b'\x02', INVALID_OPCODE),  # The opcodes
        (b'\x9e\x11' + bytes(10) + b'\x02', INVALID_FIELD),  # READ LONG (16)
        (b'\x12\x01\x8f\x00\xff', INVALID_FIELD),  # Copy offload's page
    ]:
        result = host.run(cdb, 512)
        assert (result.sense, any(result.data)) == (sense, False), cdb
    assert set(tap.commands(*range(256))) == {b'\x1f' + bytes(15)}
    assert passive_mode.stored(volume, 0, MIB) == before
    assert host.read(0, 8) == BLOCK * 8


def test_what_is_refused_is_not_advertised(host, tap, volume):
    def boast(pdu):
        """Add to what tgt has: protection, port groups and copy offload."""
        cdb = pdu.opcode == rawiscsi.DATA_IN and tap.command_of(pdu)[:3]
        if cdb == b'\x12\x00\x00':
            return rawiscsi.Pdu(pdu.header, pdu.data[:5] + b'\x19' * 31)
        if cdb == b'\x12\x01\x00':
            return rawiscsi.Pdu(pdu.header, b'\0\0\0\x04\x00\x83\x8f\xb0')

    with Host(volume.url) as direct:
        assert direct.login().run(READ_CAPACITY_16, 32).data[14] == 0xC0
        assert page(direct, 0xB0).data[5] and page(direct, 0xB2).data[5]
        assert page(host, 0x83) == page(direct, 0x83)
    tap.on_reply = boast
    # UNMAP is left, as a hint with no promise of zeroes.
    assert host.run(READ_CAPACITY_16, 32).data[14] == 0x80
    assert page(host, 0xB2).data[5] == 0x80
    limits = page(host, 0xB0).data
    assert not limits[5] and any(limits[20:24]) and not any(limits[36:])
    assert host.run(b'\x12\0\0\0\x24', 36).data[5] == 0
    assert page(host, 0).data == b'\0\0\0\x03\x00\x83\xb0\0'


def test_a_discard_passes(host, volume):
    host.write(0, BLOCK)
    assert host.run(UNMAP, data=FIRST_MIB).sense == 0
    assert not any(passive_mode.stored(volume, 0, 512))


def test_a_refusal_follows_the_sense_format(tgtd, host):
    tgtd.admin('logicalunit', 'update', tid=1, lun=1, params='sense_format=1')
    host.start(cdb_16(0x88, 1 << 40, 0))
    assert host.receive().data[2:6] == b'\x72' + OUT_OF_RANGE.to_bytes(3)


def test_with_no_service_any_command_passes(volume, tmp_path):
    with (
        passive_mode.relay(volume.url, tmp_path) as relay,
        Host(relay.url) as host,
    ):
        assert host.login().run(cdb_10(0x41, 0, 8), data=BLOCK).sense == 0
        assert passive_mode.stored(volume, 0, 4096) == BLOCK * 8
        assert host.run(READ_CAPACITY_16, 32).data[14] == 0xC0
        assert host.run(UNMAP, data=FIRST_MIB).sense == 0
        assert host.read(0, 8) == bytes(4096)


def plugin(directory, source):
    path = directory / 'plugin.so'
    (directory / 'plugin.c').write_text(
        '#include <storm/service.h>\n'
        'static void pass(void *self, enum storm_op op, uint64_t offset,\n'
        '                 void *data, size_t length) {}\n' + source
    )
    include = os.path.join(os.path.dirname(__file__), '..', 'include')
    harness.run(
        *('cc', '-shared', '-fPIC', '-I', include),
        *('-o', path, directory / 'plugin.c'),
    )
    return '--service', path


def test_a_service_may_forbid_discards(volume, tmp_path):
    service = plugin(
        tmp_path,
        """const struct storm_service storm_plugin = {
            STORM_ABI, .name = "a", .pass = pass, .ops = STORM_BASIC_OPS};""",
    )
    with (
        passive_mode.relay(volume.url, tmp_path, *service) as relay,
        Host(relay.url) as host,
    ):
        host.login().write(0, BLOCK)
        assert host.run(READ_CAPACITY_16, 32).data[14] == 0
        assert not any(page(host, 0xB0).data[20:])
        assert not any(page(host, 0xB2).data[5:7])
        assert host.run(UNMAP, data=FIRST_MIB).sense == INVALID_OPCODE
        assert host.run(GET_LBA_STATUS, 24).sense == INVALID_FIELD
    assert passive_mode.stored(volume, 0, 512) == BLOCK


def test_a_service_that_changes_the_disk_is_refused(volume, refusal, tmp_path):
    service = plugin(
        tmp_path,
        """static int open(void *self, struct storm_geometry *exported,
                           struct storm_error *error)
        { exported->flags |= STORM_READ_ONLY; return 0; }
        const struct storm_service storm_plugin = {
            STORM_ABI, .name = "a", .pass = pass, .open = open};""",
    )
    line = refusal('--mode', 'passive', *service, volume.url)
    assert 'a cannot run in passive mode' in line


def test_a_service_that_cannot_grow_keeps_its_size(tgtd, volume, tmp_path):
    service = plugin(
        tmp_path,
        """static void start(void *self) {}
        const struct storm_service storm_plugin = {
            STORM_ABI, .name = "a", .pass = pass, .start = start};""",
    )
    with (
        passive_mode.relay(volume.url, tmp_path, *service) as relay,
        Host(relay.url) as host,
    ):
        host.login()
        tgtd.grow(volume, 80 * MIB)
        assert 'cannot grow' in relay.control('rescan')['error']
        host.attentions()
        assert blocks(host) == 131072
        assert host.run(b'\x25', 8).data[:4] == (131071).to_bytes(4)
        assert host.run(cdb_10(0x28, 131072, 1), 512).sense == OUT_OF_RANGE


@pytest.mark.parametrize('has_service', [False, True])
def test_other_luns_are_out_of_reach(tgtd, volume, tmp_path, has_service):
    other = tmp_path / 'other.img'
    other.write_bytes(b'theirs--' * 4096)
    tgtd.admin('logicalunit', 'new', tid=1, lun=2, backing_store=other)
    service = passive_mode.cipher(tmp_path) if has_service else ()
    with (
        passive_mode.relay(volume.url, tmp_path, *service) as relay,
        Host(relay.url) as host,
    ):
        host.login().lun = 0
        luns = host.run(REPORT_LUNS, 256).data
        assert luns.rstrip(b'\0') == b'\0\0\0\x08\0\0\0\0\0\x01'
        for host.lun in 2, 0x4002:
            host.run(TEST_UNIT_READY)
            assert host.run(b'\x12\0\0\0\x24', 36).data[0] == 0x7F
            assert page(host, 0x83).sense == NO_SUCH_LUN
            read = host.run(cdb_10(0x28, 0, 1), 512)
            assert (read.sense, any(read.data)) == (NO_SUCH_LUN, False)
            write = host.run(cdb_10(0x2A, 0, 1), data=BLOCK)
            assert write.sense == NO_SUCH_LUN
    assert other.read_bytes() == b'theirs--' * 4096


def test_the_lun_is_never_stopped(host, tap):
    assert host.run(b'\x1b\0\0\0\x00').sense == 0
    assert host.run(b'\x1b\0\0\0\x01').sense == 0
    assert [cdb[4] for cdb in tap.commands(0x1B)] == [1]


def test_a_rescan_tells_every_initiator(tgtd, volume, relay, host):
    with Host(relay.url) as second:
        second.login()
        tgtd.grow(volume, 80 * MIB)
        assert relay.control('rescan')['size'] == 80 * MIB
        for session in host, second:
            assert session.attentions().count(CAPACITY_CHANGED) == 1
            assert blocks(session) == 163840
    host.write(163839, BLOCK)
    offset = 163839 * 512
    assert passive_mode.stored(volume, offset, 512) == passive_mode.ciphered(
        BLOCK, offset
    )
    assert [e['size'] for e in relay.events('resized')] == [80 * MIB]


def test_an_initiator_may_find_the_growth_first(tgtd, volume, relay, host):
    tgtd.grow(volume, 80 * MIB)
    host.attentions()
    assert blocks(host) == 163840
    assert relay.control('status')['size'] == 80 * MIB


def test_growth_under_load(tgtd, volume, tmp_path):
    with (
        passive_mode.relay(
            volume.url, tmp_path, *passive_mode.cipher(tmp_path)
        ) as it,
        harness.Load(it.url, verify=True, reconnect=True, depth=8) as load,
    ):
        load.wait_for_writes()
        grow_as_cinder_does(tgtd, volume, 80 * MIB)
        assert it.control('rescan')['size'] == 80 * MIB
        load.wait_for_writes()
        assert load.finish().errors == 0


def test_status_counts_what_passed(relay, host, tap):
    began = time.monotonic()
    host.write(0, bytes(1024))
    host.read(0, 1)
    host.run(b'\x35')
    host.run(cdb_10(0x41, 0, 8), data=BLOCK)
    tap.on_reply = lambda pdu: tap.fail_reply(pdu, 2, 0x031100)
    assert host.run(cdb_10(0x28, 2, 1), 512).sense == 0x031100
    status = relay.control('status')
    assert (status['mode'], status['size']) == ('passive', 64 * MIB)
    took = [status['counters'].pop(name) for name in ('read_us', 'write_us')]
    assert 0 < min(took) < sum(took) < (time.monotonic() - began) * 1e6
    assert status['counters'] == {
        'reads': 1,
        'writes': 1,
        'flushes': 1,
        'read_bytes': 512,
        'written_bytes': 1024,
        'errors': 1,
    }
    [error] = relay.events('io-error')
    assert (error['operation'], error['offset']) == ('read', 1024)
    tap.on_reply = lambda pdu: None
