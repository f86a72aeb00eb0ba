"""The agent with the real relay and tgt."""

import dataclasses
import json
import os

import pytest

import harness
from storm.rpc import box
from storm.tests.functional.middlebox.support import ACCOUNT
from storm.tests.functional.middlebox.support import BACKEND
from storm.tests.functional.middlebox.support import admits
from storm.tests.functional.middlebox.support import new_key
from storm.tests.functional.middlebox.support import opens
from storm.tests.functional.middlebox.support import url

replace = dataclasses.replace


def test_cryptsetup_opens_what_was_formatted(middlebox, served, target):
    assert opens(target.path, served.key)
    assert middlebox.status().volumes[0].size == 32 * harness.MIB


def test_a_repeated_format_changes_nothing(middlebox, served, target):
    harness.run_load(url(target), seconds=0.2, verify=True)
    before = target.path.read_bytes()
    assert middlebox.run(served, box.Task.FORMAT).state == 'done'
    assert target.path.read_bytes() == before


@pytest.mark.parametrize('task', ['format', 'check', 'erase'])
def test_no_task_touches_a_volume_with_another_key(
    middlebox, served, target, task
):
    before = target.path.read_bytes()
    status = middlebox.run(
        replace(served, key_ref='other', key=new_key()), task
    )
    assert status.state == 'refused' and status.reason
    assert target.path.read_bytes() == before


def test_an_erased_volume_no_longer_opens_and_can_be_formatted(
    middlebox, served
):
    tasks = 'check', 'erase', 'check', 'erase', 'format'
    states = [middlebox.run(served, task).state for task in tasks]
    assert states == ['done', 'done', 'refused', 'done', 'done']


def test_a_format_survives_the_death_of_its_agent(middlebox, volume):
    job = replace(volume, task=box.Task.FORMAT)
    middlebox.load(job)
    harness.wait_for(
        lambda: (
            middlebox.relays() or middlebox.status().volumes[0].state == 'done'
        ),
        'the job to start',
    )
    middlebox.agent.kill()
    middlebox.start()
    middlebox.wait(job, box.State.DONE)
    assert middlebox.run(volume, box.Task.CHECK).state == 'done'


def test_accounts_change_without_a_restart(middlebox, served, target):
    relays, other = middlebox.relays(), ('other', 'another-secret-1')
    assert admits(target, ACCOUNT) and not admits(target, other)
    for accounts in (other,), ():
        middlebox.load(changed := replace(served, accounts=accounts, key=None))
        middlebox.wait(changed, box.State.SERVING)
        assert admits(target, other) == bool(accounts)
        assert not admits(target, ACCOUNT)
    assert middlebox.relays() == relays


def test_relays_outlive_the_agent_and_restart_alone(
    middlebox, served, target, tmp_path
):
    ledger = tmp_path / 'ledger'
    with harness.Load(url(target), ledger=ledger, reconnect=True) as load:
        (first,) = middlebox.relays()
        middlebox.agent.kill()
        load.wait_for_writes()
        middlebox.start()
        middlebox.wait(served, box.State.SERVING)
        assert middlebox.relays() == [first]
        # First an adopted relay, then one that this agent started.
        for _ in range(2):
            (relay,) = middlebox.relays()
            relay.kill()
            harness.wait_for(
                lambda old=relay: set(middlebox.relays()) - {old},
                'a new relay',
            )
            load.wait_for_writes()
        load.finish()
    harness.run_load(url(target), seconds=0, ledger=ledger)


def test_a_relay_that_died_while_the_agent_was_away_is_restarted(
    middlebox, served, target
):
    middlebox.power_off()
    middlebox.start()
    middlebox.wait(served, box.State.SERVING)
    assert admits(target, ACCOUNT)


def test_storage_that_is_away_is_reported_and_waited_for(
    middlebox, served, tgtd
):
    tgtd.kill()
    assert 'not reachable' in middlebox.wait(served, box.State.STALLED).reason
    middlebox.power_off()
    middlebox.start()
    assert middlebox.wait(served, box.State.FAILING).reason
    tgtd.start()
    middlebox.wait(served, box.State.SERVING)


def test_serving_never_formats(middlebox, volume, target):
    middlebox.load(volume)
    assert 'LUKS' in middlebox.wait(volume, box.State.FAILING).reason
    assert not target.path.read_bytes().strip(b'\0')


def test_a_volume_that_is_left_out_leaves_nothing(middlebox, served):
    middlebox.load()
    harness.wait_for(
        lambda: not middlebox.status().volumes, 'the relay to stop'
    )
    assert not middlebox.relays()
    assert not os.listdir(middlebox.runtime_dir / 'relays')
    assert (
        served.key not in (middlebox.runtime_dir / 'wanted.json').read_text()
    )


def test_secrets_reach_no_disk_log_or_command_line(middlebox, served):
    (relay,) = middlebox.relays()
    state = (middlebox.directory / 'state').iterdir()
    visible = ' '.join(
        [
            *relay.cmdline(),
            *relay.environ().values(),
            middlebox.agent.output,
            *(path.read_text() for path in state),
        ]
    )
    passphrase = bytes.fromhex(served.key).decode()
    for secret in served.key, passphrase, BACKEND[1], ACCOUNT[1]:
        assert secret not in visible


def test_events_wait_for_the_conductor_over_a_restart(
    middlebox, served, target
):
    middlebox.agent.kill()
    assert admits(target, ACCOUNT)
    middlebox.start()
    news = middlebox.client.poll(middlebox.endpoint, None, None, 0)
    assert {binding_id for binding_id, _ in news.events} == {served.binding_id}
    types = [json.loads(line)['type'] for _, line in news.events]
    assert types[:2] == ['ready', 'login']
