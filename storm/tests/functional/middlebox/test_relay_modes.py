"""Passive relays, forwarding, and pauses."""

import dataclasses
import itertools
import pathlib

import harness
from storm.rpc import box
from storm.tests.functional.middlebox import support

IPV4 = pathlib.Path('/proc/sys/net/ipv4')

replace = dataclasses.replace


def test_a_passive_relay_takes_the_storages_own_account(
    middlebox, volume, target
):
    passive = replace(
        volume,
        mode=box.Mode.PASSIVE,
        services=(),
        accounts=(),
        key_ref=None,
        key=None,
        rescans=1,
    )
    middlebox.load(passive)
    status = middlebox.until(passive, lambda status: status.rescanned)
    assert (status.state, status.size) == ('serving', 48 * harness.MIB)
    assert support.admits(target, support.BACKEND)
    assert not support.admits(target, support.ACCOUNT)


def test_a_box_routes_only_while_it_is_asked_to(middlebox):
    def setting(name):
        return int((IPV4 / name).read_text())

    assert middlebox.load(forward=True).forwarding
    assert setting('ip_forward') and not setting('conf/all/send_redirects')
    middlebox.agent.kill()
    middlebox.start()
    assert middlebox.status().forwarding
    assert not middlebox.load().forwarding and not setting('ip_forward')


def test_a_pause_and_a_change_lose_no_write_key_or_log(
    middlebox, served, target, tmp_path
):
    url, ledger = support.url(target), tmp_path / 'ledger'
    keyless = replace(served, key=None)
    with harness.Load(url, ledger=ledger, reconnect=True, rate=500) as load:
        load.wait_for_writes()
        pause = replace(keyless, listen='', url='', services=())
        assert middlebox.run(pause, box.Task.PAUSE).state == 'done'
        assert not middlebox.relays()
        for services in ('encrypt,discard=on',), ('encrypt',):
            middlebox.load(changed := replace(keyless, services=services))
            middlebox.wait(changed, box.State.SERVING)
            load.wait_for_writes()
        load.finish()
    harness.run_load(url, seconds=0, ledger=ledger)
    harness.wait_for(
        lambda: sum('serving' in x for x in middlebox.log(served)) == 3,
        'each relay in the log',
    )


def test_only_the_first_box_keeps_reservations(middlebox, volume):
    first = replace(volume, services=(), key_ref=None, key=None)
    middlebox.load(first)
    middlebox.wait(first, box.State.SERVING)
    (relay,) = middlebox.relays()
    options = dict(itertools.pairwise(relay.cmdline()))
    kept = pathlib.Path(options['--reservations-file'])
    kept.touch()
    middlebox.load(inner := replace(first, inner=True))
    middlebox.wait(inner, box.State.SERVING)
    (relay,) = middlebox.relays()
    assert str(kept) not in relay.cmdline() and not kept.exists()
