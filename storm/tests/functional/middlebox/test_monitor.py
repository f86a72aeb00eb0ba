"""The agent with the relay's real monitor."""

import dataclasses
import json

import pytest

import harness
from harness import scramble
from storm import model
from storm.rpc import box
from storm.rpc import box_client
from storm.tests.functional.middlebox.support import url

replace = dataclasses.replace


@pytest.fixture
def watched(volume, target):
    harness.run('mke2fs', '-q', '-F', '-t', 'ext4', target.path)
    return replace(
        volume,
        services=('monitor,ransomware=hold',),
        key_ref=None,
        key=None,
        monitor=box.Monitor(rules='watch /one'),
    )


def serve(middlebox, volume, **orders):
    """Return the new orders, and what the monitor says under them."""
    volume = replace(volume, monitor=replace(volume.monitor, **orders))
    middlebox.load(volume)
    status = middlebox.until(
        volume, lambda s: s.monitor and s.monitor.coverage == 'full'
    )
    return volume, status.monitor


def created(middlebox, last):
    """Collect the paths of create events, until one comes."""
    paths, batch = [], None
    while last not in paths:
        news = middlebox.client.poll(middlebox.endpoint, None, batch, 0)
        events = (json.loads(line) for _, line in news.events)
        paths += [e['path'] for e in events if e['type'] == 'create']
        batch = news.batch
        yield last in paths and paths


def test_new_rules_reach_the_running_relay(
    middlebox, watched, target, tmp_path
):
    watched, first = serve(middlebox, watched)
    with harness.Disk(url(target), tmp_path) as disk:
        root = disk.mount()
        watched, bad = serve(middlebox, watched, rules='wach /two')
        assert 'reload: rules: line 1: unknown statement' in bad.error
        (root / 'one').mkdir()
        disk.sync()
        harness.wait_for(created(middlebox, '/one').__next__, 'an event')
        middlebox.agent.kill()
        middlebox.start()
        watched, second = serve(middlebox, watched, rules='watch /two')
        (root / 'one/unseen').touch()
        (root / 'two').touch()
        disk.sync()
        paths = harness.wait_for(created(middlebox, '/two').__next__, 'more')
    assert '/one/unseen' not in paths
    assert (second.epoch, second.error) == (first.epoch, None)


def test_a_hold_outlives_the_box_until_it_is_released(middlebox, watched):
    incident = model.new_id()
    watched, said = serve(
        middlebox, watched, incident=incident, order=box.Order.HOLD
    )
    assert (said.incident, said.held) == (incident, True)
    other, _ = serve(
        middlebox, watched, incident=model.new_id(), order=box.Order.DISMISS
    )
    state = middlebox.runtime_dir / 'relays' / watched.binding_id
    harness.wait_for((state / 'monitor-state').exists, 'the saved state')
    middlebox.relays()[0].kill()
    status = middlebox.until(
        other, lambda s: s.monitor and s.monitor.epoch != said.epoch
    )
    assert status.monitor.held
    assert status.silence == 'the relay was killed by signal 9'

    for order, expected in [
        (box.Order.RELEASE, (incident, False)),
        (box.Order.DISMISS, (None, False)),
    ]:
        watched, _ = serve(middlebox, watched, order=order)
        said = middlebox.until(
            watched,
            lambda s, e=expected: (s.monitor.incident, s.monitor.held) == e,
        ).monitor
        assert (said.epoch, said.error) == (status.monitor.epoch, None)


def test_a_hold_that_is_ordered_late_is_taken_up(middlebox, watched):
    watched, before = serve(middlebox, watched)
    incident = model.new_id()
    watched, said = serve(
        middlebox, watched, incident=incident, order=box.Order.HOLD
    )
    assert not before.held
    assert (said.incident, said.held) == (incident, True)

    # As after the database is restored from a backup.
    watched, _ = serve(middlebox, watched, order=box.Order.DISMISS)
    middlebox.until(watched, lambda s: not s.monitor.held)
    _, later = serve(middlebox, watched, order=box.Order.HOLD)
    assert (later.epoch, later.held) == (said.epoch, False)


def test_an_incident_is_fetched_in_pages(middlebox, watched, target, tmp_path):
    watched = replace(watched, services=('monitor,ransomware=alert',))
    watched, _ = serve(middlebox, watched)
    with harness.Disk(url(target), tmp_path) as disk:
        tree = scramble.Tree(disk.mount(), files=40)
        disk.sync()
        tree.scramble('in-place')
        disk.sync()
        said = middlebox.until(watched, lambda s: s.monitor.damaged == 40)
    whole, rest = (
        middlebox.client.incident(middlebox.endpoint, watched.binding_id, at)
        for at in (0, 30)
    )
    assert whole.id == said.monitor.incident and whole.evidence
    paths = [file['path'] for file in whole.files]
    assert len(set(paths)) == 40
    assert [file['path'] for file in rest.files] == paths[30:]


def test_a_freeze_that_did_not_last_is_an_error(middlebox, watched):
    watched, said = serve(middlebox, watched)

    def frozen(binding_id=watched.binding_id):
        return middlebox.client.frozen(middlebox.endpoint, binding_id, 60)

    with pytest.raises(ZeroDivisionError), frozen():
        raise ZeroDivisionError
    with frozen(), pytest.raises(box_client.BoxError), frozen():
        pass
    with pytest.raises(box_client.BoxError, match='has no monitor'):
        with frozen(model.new_id()):
            pass
    with pytest.raises(box_client.BoxError, match='thaw was refused'):
        with frozen():
            middlebox.relays()[0].kill()
            middlebox.until(
                watched, lambda s: s.monitor and s.monitor.epoch != said.epoch
            )
