"""storm-guard between real initiators and tgt."""

import contextlib
import json
import os
import pathlib
import pwd
import socket

import guarding
import psutil
import pytest
import rawiscsi

import harness


@pytest.fixture
def guard(tgtd, tmp_path):
    with harness.Guard(tmp_path) as running:
        yield running


def leg_to(volume, port=4000, **changes):
    return guarding.leg(port, volume.portal, volume.iqn, **changes)


@contextlib.contextmanager
def logged_in(leg):
    with rawiscsi.Initiator(guarding.url(leg)) as initiator:
        # TEST UNIT READY takes the unit attention of a new session.
        initiator.login().run(bytes(6))
        yield initiator


def works(session):
    data = os.urandom(64 << 10)
    session.write(0, data)
    return session.read(0, len(data) // 512) == data


def sessions(tgtd):
    return tgtd.admin('target', 'show').count('I_T nexus:')


def test_a_relay_loses_nothing_to_a_guard_that_dies(tgtd, guard, tmp_path):
    volume = tgtd.add_target('disk', chap=('user', 'a-long-secret'))
    leg = leg_to(volume)
    guard.open(leg)
    secret = tmp_path / 'secret'
    secret.write_text('a-long-secret')
    with (
        harness.Relay(
            guarding.url(leg, 'user@'),
            tmp_path,
            *('--initiator-name', guarding.INITIATOR),
            *('--backend-secret-file', secret),
            '--sole-lun',
        ) as relay,
        harness.Load(relay.url, verify=True, depth=16) as load,
    ):
        load.wait_for_writes()
        assert guard.notes() == []
        guard.process.kill()
        harness.wait_for(lambda: not sessions(tgtd), 'the session ends')
        guard.start()
        load.wait_for_writes()
        assert load.finish().verified > 0


@pytest.mark.parametrize('digest', ['None', 'CRC32C'])
def test_large_transfers_arrive_whole(tgtd, guard, digest):
    volume = tgtd.add_target('disk', parameters={'HeaderDigest': digest})
    leg = leg_to(volume)
    guard.open(leg)
    report = harness.run_load(
        guarding.url(leg),
        seconds=0.5,
        verify=True,
        depth=16,
        size='1M',
        initiator_name=guarding.INITIATOR,
        header_digest=digest != 'None',
    )
    assert report.verified > 0
    assert (report.reconnects, guard.notes()) == (0, [])


@pytest.mark.parametrize('initial_r2t', ['Yes', 'No'])
@pytest.mark.parametrize('immediate', ['Yes', 'No'])
def test_a_relays_writes_pass_however_the_target_takes_them(
    tgtd, guard, tmp_path, initial_r2t, immediate
):
    parameters = {'InitialR2T': initial_r2t, 'ImmediateData': immediate}
    leg = leg_to(tgtd.add_target('disk', parameters=parameters))
    guard.open(leg)
    with harness.Relay(
        guarding.url(leg), tmp_path, '--initiator-name', guarding.INITIATOR
    ) as relay:
        report = harness.run_load(
            relay.url, seconds=0.2, verify=True, depth=16, size='2M'
        )
    assert report.verified > 0
    assert guard.notes() == []


def test_another_volume_on_the_portal_is_out_of_reach(tgtd, volume, guard):
    other = tgtd.add_target('other')
    leg = leg_to(volume)
    guard.open(leg)
    with pytest.raises(rawiscsi.LoginRefused, match=str(0x0203)):
        with logged_in(leg | {'target_iqn': other.iqn}):
            pass
    assert guard.notes() == [
        f'port 4000: refused a login to target {other.iqn}'
    ]


@pytest.mark.parametrize('names', [True, False])
def test_discovery_is_refused_even_on_a_leg_without_names(
    volume, guard, names
):
    bare = {'target_iqn': None, 'initiator_name': None, 'lun': None}
    guard.open(leg_to(volume, **({} if names else bare)))
    listed = harness.run('iscsi-ls', 'iscsi://127.0.0.1:4000', check=False)
    assert listed.returncode and volume.iqn not in listed.stdout
    assert guard.notes() == ['port 4000: refused a session of type Discovery']
    with logged_in(leg_to(volume)) as session:
        assert works(session)


def test_a_lun_that_is_added_later_is_out_of_reach(tgtd, volume, guard):
    leg = leg_to(volume)
    guard.open(leg)
    foreign = tgtd.directory / 'foreign.img'
    foreign.write_bytes(b'\xaa' * harness.MIB)
    with logged_in(leg) as session:
        tgtd.admin(
            'logicalunit', 'new', tid=volume.tid, lun=2, backing_store=foreign
        )
        session.lun = 2
        session.start_write(0, bytes(512))
        assert session.is_dropped()
    assert foreign.read_bytes() == b'\xaa' * harness.MIB
    assert 'the LUN at 0002000000000000' in guard.notes()[0]


def test_only_the_box_may_connect(volume, guard):
    leg = leg_to(volume, client='127.0.0.2')
    guard.open(leg)
    with pytest.raises(ConnectionError), logged_in(leg):
        pass
    assert guard.notes() == ['port 4000: refused a connection from 127.0.0.1']


@pytest.mark.parametrize(
    'change', [None, {'box': 'second'}, {'client': '127.0.0.2'}], ids=str
)
def test_a_changed_leg_is_fenced_and_no_other(tgtd, volume, guard, change):
    kept, changed = leg_to(volume), leg_to(tgtd.add_target('other'), 4001)
    guard.open(kept, changed)
    with logged_in(kept) as bystander, logged_in(changed) as fenced:
        guard.open(*([changed | change] if change else []), kept)
        with pytest.raises(ConnectionError):
            fenced.write(0, b'x' * 512)
        harness.wait_for(lambda: sessions(tgtd) == 1, 'the session ends')
        assert works(bystander)
    assert not any(tgtd.targets[1].path.read_bytes()[:512])


def test_a_flood_is_bounded_and_hurts_no_session(tgtd, volume, guard):
    flooded, other = leg_to(volume), leg_to(tgtd.add_target('other'), 4001)
    guard.open(flooded, other)
    process = psutil.Process(guard.process.pid)
    with contextlib.ExitStack() as stack:
        before = stack.enter_context(logged_in(flooded))
        files = process.num_fds()
        for _ in range(10):
            for _ in range(10):
                idle = socket.create_connection(('127.0.0.1', 4000), 60)
                stack.enter_context(idle).sendall(b'\x43')
            with logged_in(flooded) as newcomer:
                assert newcomer.ping().opcode == rawiscsi.NOP_IN
        assert process.num_fds() <= files + 10
        assert works(before)
        assert works(stack.enter_context(logged_in(other)))
    assert len(guard.notes()) == 10


def test_a_box_that_does_not_read_holds_up_no_other(tgtd, volume, guard):
    stuck, other = leg_to(volume), leg_to(tgtd.add_target('other'), 4001)
    guard.open(stuck, other)
    with logged_in(stuck) as idler, logged_in(other) as session:
        cdb = rawiscsi.cdb_10(rawiscsi.READ_10, 0, 2048)
        for _ in range(24):
            idler.start(cdb, reads=harness.MIB)
        assert all(works(session) for _ in range(20))
        received = 0
        while received < 24 * harness.MIB:
            received += len(idler.receive().data)
        assert works(session)


def test_a_target_that_is_down_is_named(tgtd, volume, guard):
    guard.open(leg_to(volume))
    tgtd.kill()
    with pytest.raises(rawiscsi.LoginRefused, match=str(0x0300)):
        with logged_in(leg_to(volume)):
            pass
    assert 'Connection refused' in guard.notes()[0]


def test_the_targets_own_refusal_reaches_the_box(tgtd, guard):
    leg = leg_to(tgtd.add_target('disk', chap=('user', 'a-long-secret')))
    guard.open(leg)
    with rawiscsi.Initiator(guarding.url(leg)) as initiator:
        with pytest.raises(rawiscsi.LoginRefused, match=str(0x0201)):
            initiator.login(chap=('user', 'a-wrong-secret'))
        assert initiator.is_dropped()


@pytest.mark.parametrize(
    ('fault', 'cause'),
    [
        ({'target_address': 'array.example'}, 'needs IPv4 addresses'),
        ({'target_port': 65536}, 'needs IPv4 addresses and TCP ports'),
        ({'lun': -1}, 'impossible LUN'),
        ({'target': 'misspelt'}, 'malformed'),
        ({'port': 3261}, 'cannot listen on port 3261'),
    ],
    ids=str,
)
def test_a_bad_leg_stays_closed_and_spoils_no_other(
    volume, guard, fault, cause
):
    bad, good = leg_to(volume, 4001), leg_to(volume)
    guard.open(bad)
    with pytest.raises(harness.CommandFailed, match=cause):
        guard.open(bad | fault, good)
    with pytest.raises(ConnectionRefusedError), logged_in(bad):
        pass
    with logged_in(good) as session:
        assert works(session)


def test_a_request_of_another_version_changes_nothing(volume, guard):
    guard.open(leg_to(volume))
    for request in b'{', json.dumps({'version': 1, 'legs': []}).encode():
        assert 'not of version 2' in harness.guard.call(request)['error']
    with logged_in(leg_to(volume)) as session:
        assert works(session)


def test_a_call_is_not_cut_short_by_the_next(guard):
    with contextlib.ExitStack() as stack:
        first, second = (
            stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in 'ab'
        )
        first.connect('\0storm-guard')
        second.connect('\0storm-guard')
        for caller in second, first:
            caller.sendall(b'{"version": 2, "legs": []}')
            caller.shutdown(socket.SHUT_WR)
        for caller in first, second:
            assert json.loads(caller.recv(1000))['error'] is None


def test_a_namespace_has_one_guard(guard):
    second = harness.run(harness.guard.program(), '--detach', check=False)
    assert second.returncode == 1
    assert 'Address already in use' in second.stderr


def test_it_gives_up_its_privileges(volume, tmp_path):
    refused = harness.run(harness.guard.program(), '--user=root', check=False)
    assert 'no unprivileged user root' in refused.stderr

    command = [harness.guard.program(), '--user=nobody']
    uid = str(pwd.getpwnam('nobody').pw_uid)
    with harness.Process(command, tmp_path / 'log') as process:
        path = pathlib.Path(f'/proc/{process.pid}/status')

        def status():
            lines = (line.split() for line in path.read_text().splitlines())
            return {name: values for name, *values in lines}

        process.wait_until(lambda: status()['NoNewPrivs:'] == ['1'], 'it runs')
        assert status()['Uid:'] == [uid] * 4
        assert status()['Groups:'] == []
        assert int(status()['CapPrm:'][0], 16) == 0
