"""storm-guard with hosts' own sessions, as in forward and passive chains."""

import contextlib
import os

import guarding
import pytest
import rawiscsi

import harness

BINDING = 'iqn.test:binding'
INVALID_OPCODE = 0x052000
TEST_UNIT_READY = bytes(6)


class Host(rawiscsi.Initiator):
    def __init__(self, url, name):
        super().__init__(url, isid=0x23D000001)
        self.name = name

    def introduction(self):
        return super().introduction() | {'InitiatorName': self.name}


@pytest.fixture
def guard(tgtd, tmp_path):
    with harness.Guard(tmp_path) as running:
        yield running


def open_leg(guard, volume, **changes):
    terms = {'initiator_name': BINDING, 'passthrough': True} | changes
    leg = guarding.leg(4000, volume.portal, volume.iqn, **terms)
    guard.open(leg)
    return guarding.url(leg)


@contextlib.contextmanager
def logged_in(url, name='iqn.test:host'):
    with Host(url, name) as host:
        host.login().run(TEST_UNIT_READY)
        yield host


def test_hosts_log_in_side_by_side_under_the_bindings_name(
    tgtd, volume, guard
):
    url, data = open_leg(guard, volume), os.urandom(512)
    with logged_in(url) as first, logged_in(url, 'iqn.test:b') as second:
        shown = tgtd.admin('target', 'show')
        assert shown.count(f'Initiator: {BINDING}') == 2
        first.write(0, data)
        assert second.read(0, 1) == data


def test_a_host_that_logs_in_again_ends_its_old_session(volume, guard):
    url = open_leg(guard, volume)
    with logged_in(url) as old, logged_in(url):
        assert old.is_dropped()


def test_a_host_gets_its_own_isid_back(volume, guard):
    with Host(open_leg(guard, volume), 'iqn.test:host') as host:
        keys = rawiscsi.encode_keys(host.introduction())
        opcode = rawiscsi.LOGIN | rawiscsi.IMMEDIATE
        reply = host.ask(opcode, 0x87, {8: host.isid}, keys)
        assert reply.header[8:14] == host.isid


def test_another_target_stays_out_of_reach(tgtd, volume, guard):
    other = tgtd.add_target('other')
    url = open_leg(guard, volume).replace(volume.iqn, other.iqn)
    with pytest.raises(rawiscsi.LoginRefused), logged_in(url):
        pass


def test_a_forbidden_command_fails_and_the_session_goes_on(volume, guard):
    reserve, report_opcodes = b'\x16', b'\xa3\x0c\0\0\0\0\0\0\2\0'
    register = b'\x5f\0\0\0\0\0\0\0\x18'
    with logged_in(open_leg(guard, volume)) as host:
        for result in (
            host.run(reserve),
            host.run(report_opcodes, reads=512),
            host.run(register, data=bytes(24)),
            host.run(register, data=bytes(24), immediate=24),
        ):
            assert (result.sense, result.data) == (INVALID_OPCODE, b'')
        assert host.read(0, 1) == bytes(512)


def test_a_command_for_another_lun_touches_neither(tgtd, volume, guard):
    path = volume.path.with_name('second')
    path.write_bytes(b'x' * harness.MIB)
    tgtd.admin('logicalunit', 'new', tid=volume.tid, lun=2, backing_store=path)
    with logged_in(open_leg(guard, volume)) as host:
        host.lun = 2
        write = rawiscsi.cdb_10(rawiscsi.WRITE_10, 0, 1)
        read = rawiscsi.cdb_10(rawiscsi.READ_10, 0, 1)
        for result in host.run(write, data=b'y' * 512), host.run(read, 512):
            assert (result.sense, result.data) == (INVALID_OPCODE, b'')
        host.lun = 1
        assert host.read(0, 1) == bytes(512)
    assert path.read_bytes() == b'x' * harness.MIB


def test_a_disarmed_command_has_a_good_digest(tgtd, guard):
    volume = tgtd.add_target('disk', parameters={'HeaderDigest': 'CRC32C'})
    url = open_leg(guard, volume) + '?header_digest=crc32c'
    # It reserves, and gives up when the target says that it cannot.
    test = '--test=SCSI.Reserve6.Simple'
    output = harness.run('iscsi-test-cu', '--dataloss', test, url).stdout
    assert 'RESERVE6 is not implemented' in output
    assert guard.notes() == []


@pytest.mark.parametrize('digest', ['None', 'CRC32C'])
def test_libiscsi_logs_in_when_the_target_takes_a_second_round(
    tgtd, guard, digest
):
    parameters = {'HeaderDigest': digest, 'MaxRecvDataSegmentLength': 262144}
    volume = tgtd.add_target('disk', parameters=parameters)
    report = harness.run_load(
        open_leg(guard, volume),
        seconds=0.3,
        verify=True,
        size='1M',
        header_digest=digest != 'None',
    )
    assert (report.verified > 0, guard.notes()) == (True, [])


def test_the_leg_must_say_whose_name_to_use(volume, guard):
    with pytest.raises(harness.CommandFailed, match='needs an initiator name'):
        open_leg(guard, volume, initiator_name=None)
