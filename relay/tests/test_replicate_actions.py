"""The relay's actions and changes of members, while a store is away."""

import random

import pytest
import rawiscsi
import spread

import harness

thorough = pytest.mark.thorough

DATA = random.Random(1).randbytes(spread.SIZE)


def serial(relay):
    with rawiscsi.Initiator(relay.url) as session:
        inquiry = bytes([0x12, 1, 0x80, 0, 255]).ljust(16, b'\0')
        return session.login().run(inquiry, 255).data


@thorough
def test_the_serial_number_does_not_need_the_back_end(mirrored, tmp_path):
    with harness.Relay(mirrored.backend, tmp_path) as relay:
        usual = serial(relay)
    mirrored.stores['a'].kill()
    with mirrored.served() as relay:
        assert serial(relay) == usual


@thorough
def test_below_encrypt_every_copy_is_a_luks_volume(
    tmp_path, encrypt, key_file
):
    with (
        harness.private_network(),
        harness.stores(tmp_path, 3, 48 * harness.MIB) as stores,
    ):
        volume = spread.Volume(tmp_path, stores, witnessed=True)
        volume.above = encrypt
        volume.act('--format')
        assert 'not blank' in volume.refusal('--format')
        with volume.served(), volume.loaded() as load:
            stores[0].kill()
            load.wait_for_writes()
        volume.act('--check')
        assert 'nothing was erased' in volume.refusal('--erase', status=75)
        stores[0].start()
        with volume.served():
            volume.wait_healthy()

        volume.assert_identical()
        copy = volume.copies['c']
        assert harness.LOAD_MARKER not in copy.path.read_bytes()
        with harness.Relay(copy.url, tmp_path, *encrypt) as alone:
            volume.assert_whole(alone.url)

        volume.act('--erase')
        for copy in volume.copies.values():
            assert not any(copy.path.read_bytes()[: 16 * harness.MIB])
        volume.act('--format')
        volume.act('--check')


@thorough
def test_a_format_below_encrypt_spares_an_original_with_data(
    unformatted, encrypt
):
    unformatted.above = encrypt
    unformatted.copies['a'].path.write_bytes(DATA)
    assert 'not blank' in unformatted.refusal('--format')
    assert unformatted.copies['a'].path.read_bytes() == DATA
    assert not any(unformatted.copies['b'].path.read_bytes())


@thorough
def test_data_goes_in_and_out_with_a_copy_away(either, tmp_path):
    with harness.Tgtd(tmp_path) as tgtd:
        source = tgtd.add_target('source', spread.SIZE)
        destination = tgtd.add_target('destination', spread.SIZE)
        source.path.write_bytes(DATA)
        either.stores['a'].kill()
        either.act('--import', source.url)
        either.stores['a'].start()
        either.stores['b'].kill()
        if either.witnesses:  # Of the two that vote, both must be read.
            either.stores['b'].start()
        either.act('--export', destination.url)
        assert destination.path.read_bytes() == DATA
        assert not any(either.copies['a'].path.read_bytes())

    assert 'same LUN' in either.refusal('--export', either.copies['c'].url)


@thorough
def test_members_are_replaced_one_by_one(witnessed, tmp_path):
    with witnessed.served(), witnessed.loaded():
        witnessed.stores['a'].kill()

    with harness.Store(tmp_path, 4, spread.SIZE) as fourth:
        witnessed.copies['d'] = fourth.volume
        witnessed.witnesses['wd'] = fourth.witness
        del witnessed.witnesses['wa']
        witnessed.options = ['retire=a', 'retire=wa']
        with witnessed.served(), witnessed.loaded():
            witnessed.wait_state('a', 'retired')
            witnessed.wait_healthy()

        witnessed.options += [f'retire={n}' for n in ('b', 'c', 'wb', 'wc')]
        with witnessed.served():
            witnessed.until(
                lambda: (
                    ['d', 'wd']
                    == [
                        member['name']
                        for kind in ('copies', 'witnesses')
                        for member in witnessed.status()[kind]
                        if member['state'] != 'retired'
                    ]
                ),
                'all others to retire',
            )

        witnessed.copies = {'d': fourth.volume}
        witnessed.witnesses = {'wd': fourth.witness}
        witnessed.options = []
        with witnessed.served() as relay:
            witnessed.assert_whole(relay.url)


def test_one_lun_at_two_urls_is_not_two_copies(volume, refusal, tmp_path):
    alias = volume.url.replace('127.0.0.1', 'localhost')
    service = f'--service=replicate,state={tmp_path}/state,replica={alias}'
    assert 'the same LUN as' in refusal('--format', service, volume.url)
