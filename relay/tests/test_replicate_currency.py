"""Which copy is current, when copies and records are not what they seem."""

import pytest
import rawiscsi
import spread

import harness

thorough = pytest.mark.thorough

AT = 3 * harness.MIB
OLD, NEW = b'o' * 4096, b'n' * 4096


def leave_behind(volume, *names):
    """Write OLD to every copy, and NEW after the death of each of these."""
    with volume.served():
        volume.write(AT, OLD)
    with volume.served():
        for name in names:
            volume.stores[name].kill()
            volume.wait_state(name, 'failed')
            if volume.witnesses:
                volume.until(
                    lambda name=name: any(
                        event['witness'] == f'w{name}'
                        for event in volume.relay.events('witness-failed')
                    ),
                    'its witness to fail',
                )
            volume.write(AT, NEW)


def assert_serves(volume, data):
    with volume.served():
        assert volume.read(AT, len(data)) == data
        volume.wait_healthy()
    volume.assert_identical()


def test_stale_copies_are_not_served_while_the_current_one_is_away(either):
    leave_behind(either, 'a', 'b')
    either.stores['c'].kill()
    either.stores['a'].start()
    either.stores['b'].start()

    line = either.refusal(status=75)
    assert line.startswith((spread.UNPROVEN, spread.UNREACHABLE))
    assert '--choose' in line
    either.refusal('--check', status=75)
    either.stores['c'].start()
    assert_serves(either, NEW)


@thorough
def test_a_choice_stands_when_the_better_copy_returns(mirrored):
    leave_behind(mirrored, 'b', 'a')
    mirrored.stores['c'].kill()
    mirrored.stores['a'].start()
    mirrored.stores['b'].start()
    assert 'cannot reach c' in mirrored.refusal('--choose', 'c', status=75)
    assert 'no copy has that name' in mirrored.refusal('--choose', 'd')

    mirrored.act('--choose', 'b')
    mirrored.stores['c'].start()
    assert_serves(mirrored, OLD)


@thorough
@pytest.mark.parametrize('damage', ['lost', 'emptied', 'garbled'])
def test_without_its_state_file_the_relay_asks(mirrored, damage):
    leave_behind(mirrored, 'a')
    mirrored.stores['a'].start()
    size = mirrored.state.stat().st_size
    mirrored.state.unlink()
    if damage != 'lost':
        mirrored.state.write_bytes(b'?' * size * (damage == 'garbled'))

    assert mirrored.refusal().startswith(spread.UNPROVEN)
    assert mirrored.refusal('--format')
    mirrored.state.unlink(missing_ok=True)
    mirrored.act('--choose', 'c')
    assert_serves(mirrored, NEW)


@thorough
@pytest.mark.parametrize('at', [0, AT])
def test_a_state_file_from_a_backup_is_found_out(mirrored, at):
    with mirrored.served():
        mirrored.write(at, OLD)
    backup = mirrored.state.read_bytes()
    with mirrored.served():
        mirrored.stores['a'].kill()
        mirrored.write(at, NEW)
    mirrored.stores['a'].start()
    mirrored.state.write_bytes(backup)

    assert mirrored.refusal().startswith(spread.UNPROVEN)


@thorough
def test_a_state_file_that_is_replaced_while_serving_stalls_it(mirrored):
    with mirrored.served() as relay, rawiscsi.Initiator(relay.url) as session:
        backup = mirrored.state.read_bytes()
        mirrored.state.unlink()
        mirrored.state.write_bytes(backup)
        mirrored.stores['a'].kill()
        session.login().start_write(AT // 512, NEW)
        mirrored.wait_stalled()
        assert session.is_quiet()
        relay.kill()


@thorough
@pytest.mark.parametrize('name', ['a', 'c'])
def test_a_blanked_copy_is_rebuilt_whole(either, name):
    with either.served(), either.loaded():
        pass
    spread.blank(either.copies[name])
    with either.served() as relay:
        either.assert_whole(relay.url)
        either.wait_healthy()
    either.assert_identical()


@thorough
def test_a_copy_that_comes_back_blank_is_rebuilt_whole(either):
    with either.served(), either.loaded(rate=300):
        either.stores['b'].kill()
        either.wait_state('b', 'failed')
        spread.blank(either.copies['b'])
        either.stores['b'].start()
        either.wait_healthy()
    either.assert_identical()


@thorough
def test_a_copy_that_was_reverted_is_not_served(either):
    path = either.copies['a'].path
    with either.served():
        either.write(AT, OLD)
    snapshot = path.read_bytes()
    with either.served():
        either.write(AT, NEW)
    path.write_bytes(snapshot)

    assert either.refusal().startswith(spread.UNPROVEN)
    either.act('--choose', 'a')
    assert_serves(either, OLD)


@thorough
def test_a_foreign_volume_in_a_copys_place_is_left_alone(either):
    foreign = b'else' * (spread.SIZE // 4)
    path = either.copies['b'].path
    with either.served():
        either.write(AT, NEW)
        either.stores['b'].kill()
        either.wait_state('b', 'failed')
        path.write_bytes(foreign)
        either.stores['b'].start()
        either.until(
            lambda: (
                either.copy('b')['connected']
                and 'connect' not in either.copy('b')['reason']
            ),
            'b to be judged',
        )
        assert either.copy('b')['state'] == 'failed'
        assert either.read(AT, 4096) == NEW
        assert path.read_bytes() == foreign

        assert either.command('rebuild', 'b')['ok']
        either.wait_healthy()
    either.assert_identical()


@thorough
def test_a_stale_copy_under_the_current_ones_name_is_not_served(mirrored):
    leave_behind(mirrored, 'b', 'c')
    for name in 'bc':
        mirrored.stores[name].start()
    copies = mirrored.copies
    copies['a'], copies['b'] = copies['b'], copies['a']

    assert mirrored.refusal().startswith(spread.UNPROVEN)


@thorough
def test_copies_keep_their_standing_when_they_change_roles(either):
    leave_behind(either, 'c')
    either.stores['c'].start()
    either.copies = {name: either.copies[name] for name in 'cab'}
    assert_serves(either, NEW)


@thorough
def test_blank_witnesses_prove_nothing(witnessed):
    leave_behind(witnessed, 'a')
    witnessed.stores['a'].start()
    for name in 'wb', 'wc':
        spread.blank(witnessed.witnesses[name])

    line = harness.run_relay(
        *witnessed.arguments, witnessed.backend, check=False
    ).stderr
    assert spread.UNPROVEN in line
    witnessed.act('--choose', 'b')
    assert_serves(witnessed, NEW)


@thorough
def test_of_two_copies_either_may_die_but_a_restart_needs_proof(tmp_path):
    with spread.volume(tmp_path, 2, witnessed=True) as volume:
        volume.act('--format')
        leave_behind(volume, 'a')
        with volume.served():
            assert volume.read(AT, 4096) == NEW
        volume.stores['b'].kill()
        volume.stores['a'].start()
        assert volume.refusal(status=75).startswith(spread.UNPROVEN)
        volume.stores['b'].start()
        assert_serves(volume, NEW)


@thorough
def test_a_second_relay_is_kept_off_a_state_file(mirrored):
    with mirrored.served() as relay:
        line = mirrored.refusal('--listen=127.0.0.1:3270')
        assert line.endswith('is in use by another relay')
        mirrored.act('--check')
        mirrored.write(AT, NEW)
        assert not relay.events('failed')


@thorough
def test_a_second_relay_fences_the_first_through_the_witnesses(witnessed):
    with witnessed.served() as first:
        witnessed.write(AT, OLD)
        with witnessed.served(listen='127.0.0.1:3270'):
            witnessed.write(AT, NEW)
            harness.wait_for(lambda: first.events('fenced'), 'the fence')
            with rawiscsi.Initiator(first.url) as session:
                session.login().start_write(AT // 512, OLD)
                assert session.is_quiet()
                status = first.control('status')['services'][-1]
                assert status['health'] == 'stalled'
                first.kill()
            assert witnessed.read(AT, 4096) == NEW
    assert_serves(witnessed, NEW)
