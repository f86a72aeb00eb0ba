"""Members that come, go, hang and fail, under a load that checks."""

import signal

import dispersed
import pytest

import harness

thorough = pytest.mark.thorough

MIB = dispersed.MIB


# ---- Outages ----


@thorough
def test_a_member_that_returns_needs_no_rebuild(six):
    with six.served(), six.loaded() as load:
        for name in 'ad':
            six.lose(name)
            six.wait_state(name, 'failed')
            load.wait_for_writes(30)
        for name in 'ad':
            six.servers[name].start()
        six.wait_healthy()
        assert six.history('a') == ['in-sync', 'failed', 'in-sync']
        assert load.progress().reconnects == 0
    six.assert_survives_loss_of('bc')


@thorough
def test_a_hung_member_is_dropped(six):
    server = six.servers['c'].process
    with six.served('timeout=1'), six.loaded(span='1m') as load:
        server.signal(signal.SIGSTOP)
        six.wait_state('c', 'failed')
        load.wait_for_writes()
        server.signal(signal.SIGCONT)
        six.wait_healthy()
        assert six.verify()['damaged_blocks'] == 0


@thorough
def test_when_all_are_slow_none_is_dropped(blank_six, built):
    slow = f'{built}/../examples/inject.so,delay=1600'
    relays = [blank_six.put_behind(name, slow) for name in blank_six.members]

    def inject(action):
        for relay in relays:
            assert relay.control('service', service='inject', action=action)

    inject('pause')
    blank_six.format('parity=2')
    with blank_six.served('timeout=1') as relay:
        inject('resume')
        for offset in range(0, 3 * MIB, MIB):
            blank_six.write(offset, b's' * MIB)
        assert blank_six.read(0, 3 * MIB) == b's' * 3 * MIB
        inject('pause')
        assert not relay.events('failed')


@thorough
@pytest.mark.parametrize('op', ['write', 'flush'])
def test_a_member_that_fails_writes_is_dropped_until_it_works(six, built, op):
    faulty = f'{built}/../examples/inject.so,fault=error,op={op}'
    behind = six.put_behind('b', faulty)

    def inject(action):
        assert behind.control('service', service='inject', action=action)['ok']

    inject('pause')
    with six.served(), six.loaded() as load:
        inject('resume')
        six.wait_state('b', 'failed', f'failed to {op}')
        load.wait_for_writes()
        assert six.status()['health'] == 'degraded'
        inject('pause')
        six.wait_healthy()
    six.assert_survives_loss_of('ac')


@thorough
def test_labels_that_were_unreadable_keep_no_store_shut(three, built):
    with three.served():
        three.write(0, b'x' * MIB)
    failing = f'{built}/../examples/inject.so,fault=error,op=read,length=512'
    relays = {name: three.put_behind(name, failing) for name in 'ab'}

    def inject(name, action):
        reply = relays[name].control(
            'service', service='inject', action=action
        )
        assert reply['ok']

    for name in relays:
        inject(name, 'pause')
    # The scrub is so slow that both are still rebuilding at the kill.
    with three.served('rebuild-rate=4K') as relay:
        for name in relays:
            inject(name, 'resume')
            three.until(lambda n=name: 'rebuilding' in three.history(n), name)
            inject(name, 'pause')
            three.wait_state(name, 'rebuilding')
        three.write(0, b'y' * 8192)
        relay.kill()
    with three.served():
        assert three.read(0, MIB) == b'y' * 8192 + b'x' * (MIB - 8192)


# ---- Caches that are lost ----


def add_caches(volume, built):
    for name, target in list(volume.members.items()):
        volume.put_behind(name, f'{built}/volatile.so,file={target.path}')


def cut_power(*parts):
    for part in parts:
        part.kill()
    for part in parts:
        part.start()


@thorough
@pytest.mark.parametrize('parity', [0, 2])
def test_members_get_back_what_their_caches_had(blank_six, built, parity):
    blank_six.format(f'parity={parity}')
    add_caches(blank_six, built)
    with blank_six.served(), blank_six.loaded(flush=0) as load:
        for _ in range(2):
            cut_power(*blank_six.servers.values())
            load.wait_for_writes(30)
        blank_six.wait_healthy()
        status = blank_six.verify()
        assert (status['damaged_blocks'], status['lost_blocks']) == (0, 0)


@thorough
def test_writes_with_fua_outlast_a_power_cut(six, built):
    add_caches(six, built)
    with six.served() as relay, six.loaded(flush=0, fua=True) as load:
        for _ in range(3):
            relay.kill()
            cut_power(*six.servers.values())
            relay.start()
            load.wait_for_writes(30)
    six.assert_survives_loss_of('ab')


@thorough
def test_what_a_member_missed_is_known_after_a_kill(six, built):
    add_caches(six, built)
    with six.served() as relay:
        with six.loaded(flush=0):
            six.lose('a')
            six.wait_state('a', 'failed')
        relay.kill()
        six.servers['a'].start()
        relay.start()
        six.wait_healthy()
        assert six.history('a')[-2:] == ['rebuilding', 'in-sync']
    six.assert_survives_loss_of('bc')


# ---- Changing the members ----


def test_a_blank_member_replaces_a_lost_one_under_load(six):
    with six.served(), six.loaded():
        pass
    six.lose('a')
    del six.members['a']
    six.add('g')
    with six.served(), six.loaded():
        six.wait_healthy()
        assert six.history('g') == ['rebuilding', 'in-sync']
        assert [m['name'] for m in six.status()['members']] == list('bcdefg')
    six.assert_survives_loss_of('bc')


@thorough
def test_a_rebuild_shows_progress_and_resumes(six):
    data = dispersed.noise(8 * MIB)
    with six.served():
        six.write(0, data)
    six.blank('c')
    with six.served('rebuild-rate=2M') as relay:
        six.until(lambda: six.status()['bytes_to_move'], 'a rebuild')
        first = six.status()['bytes_to_move']
        six.until(
            lambda: 0 < six.status()['bytes_to_move'] < first, 'progress'
        )
        relay.kill()
    with six.served('rebuild-rate=4K'):
        assert six.copy('c')['state'] == 'rebuilding'
    with six.served():
        six.wait_healthy()
    six.lose('a')
    six.lose('b')
    with six.served():
        assert six.read(0, len(data)) == data


@thorough
def test_a_member_with_other_data_is_left_alone_until_asked(six):
    six.add('g')
    six.corrupt('g', 15 * MIB)
    image = six.members['g'].path.read_bytes()
    with six.served(), six.loaded():
        six.wait_state('g', 'failed', 'other data')
        assert six.members['g'].path.read_bytes() == image
        assert 'no member is named' in six.command('rebuild', 'h')['error']
        assert six.command('rebuild', 'g')['ok']
        six.wait_healthy()


@thorough
@pytest.mark.parametrize('parity', [0, 2])
def test_members_are_added_and_retired_under_load(blank_six, parity):
    volume = blank_six
    volume.format(f'parity={parity}', 'size=8M')
    with volume.served(), volume.loaded():
        capacity = volume.status()['bytes_capacity']
    volume.add('gh')
    with volume.served('retire=a'), volume.loaded():
        volume.wait_state('a', 'retired')
        volume.wait_healthy()
        assert volume.status()['bytes_capacity'] > capacity
        assert volume.history('a')[-1] == 'retired'
    volume.lose('a')
    del volume.members['a']
    volume.assert_survives_loss_of('bg'[:parity])


@thorough
def test_a_lost_member_can_be_retired(six):
    with six.served(), six.loaded():
        pass
    del six.members['f']
    with six.served():
        six.wait_state('f', 'failed', 'not among the members')
    with six.served('retire=f'):
        six.wait_state('f', 'retired')
        six.wait_healthy()
    six.assert_survives_loss_of('ab')
    retire = [f'retire={name}' for name in 'abc']
    assert 'would leave 2 members' in six.refusal(options=retire)


@thorough
@pytest.mark.parametrize('names, parity', [('ab', 1), ('abcdef', 2)])
def test_a_lost_first_member_gives_way_to_a_further_one(
    tmp_path, names, parity
):
    """As in a chain, where the back end is given for good."""
    with dispersed.volume(tmp_path, names, size=32 * MIB) as volume:
        volume.format(f'parity={parity}')
        with volume.served(), volume.loaded():
            pass
        volume.lose('a')
        volume.add('g', 32 * MIB)
        volume.options = ['retire=a']
        with volume.served(), volume.loaded():
            volume.wait_state('a', 'retired')
            volume.wait_healthy()
        for name in names[-parity:]:
            volume.lose(name)
        with volume.served():
            volume.assert_whole()


@thorough
@pytest.mark.parametrize('names, parity', [('ab', 1), ('abc', 2), ('abcd', 2)])
def test_a_small_store_is_rebuilt_from_what_is_left(tmp_path, names, parity):
    with dispersed.volume(tmp_path, names, size=32 * MIB) as volume:
        volume.format(f'parity={parity}')
        with volume.served(), volume.loaded():
            pass
        for name in names[:parity]:
            volume.blank(name)
        with volume.served(), volume.loaded():
            volume.wait_healthy()
        volume.assert_survives_loss_of(names[-parity:])


@thorough
@pytest.mark.parametrize('stop', ['stop', 'kill'])
def test_a_small_store_writes_again_when_its_member_comes(tmp_path, stop):
    with dispersed.volume(tmp_path, 'ab') as volume:
        volume.format('parity=1')
        with volume.served() as relay:
            volume.write(0, b'o' * MIB)
            getattr(relay, stop)()
        volume.lose('a')
        with volume.served(), volume.session() as session:
            assert volume.read(0, MIB) == b'o' * MIB
            session.start_write(0, b'n' * 4096)
            assert volume.status()['health'] == 'stalled'
            volume.servers['a'].start()
            assert not session.receive().sense
            volume.wait_healthy()
        volume.lose('b')
        with volume.served():
            assert volume.read(0, 8192) == b'n' * 4096 + b'o' * 4096


@thorough
def test_members_are_known_in_any_order_and_by_any_name(six):
    with six.served(), six.loaded():
        pass
    targets = reversed(six.members.values())
    six.members = dict(zip('abcxyz', targets, strict=True))
    with six.served():
        assert six.status()['health'] == 'healthy'
        assert len(six.status()['members']) == 6
        six.assert_whole()


@thorough
def test_a_copy_of_a_member_does_not_count_twice(six):
    six.restore({'b': six.save()['a']})
    with six.served():
        six.wait_state('b', 'failed', 'same LUN as a')


@thorough
def test_larger_members_give_more_room(six):
    with six.served() as relay:
        before = six.status()['bytes_capacity']
        size = relay.control('status')['size']
        for name, target in six.members.items():
            six.servers[name].grow(target, 32 * MIB)
        assert relay.control('rescan')['size'] == size
        six.until(lambda: six.status()['bytes_capacity'] > 2 * before, 'room')
    with six.served('size=90M') as relay:
        six.write(89 * MIB, b'e' * MIB)
    with six.served() as relay:
        assert relay.control('status')['size'] == 90 * MIB
        assert six.read(89 * MIB, MIB) == b'e' * MIB
    assert 'never shrinks' in six.refusal(options=['size=80M'])


# ---- Two relays ----


@pytest.mark.parametrize(
    'is_paused', [False, pytest.param(True, marks=thorough)]
)
def test_a_relay_that_was_replaced_is_fenced(six, is_paused):
    with six.served() as old, six.session() as session:
        session.write(0, b'1' * 65536)
        if is_paused:
            old.process.signal(signal.SIGSTOP)
            session.start_write(0, b'3' * 8192)
        with six.served(listen='127.0.0.1:3259'):
            assert six.read(0, 65536) == b'1' * 65536
            six.write(0, b'2' * 65536)
            if is_paused:
                old.process.signal(signal.SIGCONT)
                assert session.receive().sense
            harness.wait_for(lambda: old.events('fenced'), 'the fence')
            assert dispersed.write_result(session, 0, b'3' * 65536).sense
            assert dispersed.read_result(session, 0).sense
            old.stop()
            assert six.read(0, 65536) == b'2' * 65536
            assert six.verify()['damaged_blocks'] == 0
