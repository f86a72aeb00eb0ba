"""When the agent takes a monitor for silent."""

import types

import pytest

from storm import model
from storm.agent.middlebox import monitor
from storm.rpc import box

VOLUME = box.Volume(
    binding_id=model.new_id(),
    task=box.Task.SERVE,
    listen='',
    url='',
    initiator_name='',
    serial='',
    services=('/plugins/monitor', 'monitor,ransomware=alert'),
    monitor=box.Monitor(rules='#' * (64 << 10)),
)


@pytest.fixture
def watcher(tmp_path):
    made = monitor.Monitor(tmp_path)
    assert made.prepare(VOLUME, VOLUME.services)[0] == '/plugins/monitor'
    return made


@pytest.fixture
def hear(watcher, monkeypatch):
    def hear(at, heartbeat, epoch=1):
        clock = types.SimpleNamespace(monotonic=lambda: at)
        monkeypatch.setattr(monitor, 'time', clock)
        said = {'name': 'monitor', 'coverage': 'full', 'heartbeat': heartbeat}
        status = {'services': [{'name': 'monitor'}, said]}
        watcher.attend(VOLUME, status, epoch)
        return watcher.silence

    return hear


def test_a_heartbeat_must_not_stand_still(hear):
    assert hear(100, 1) is hear(109, 1) is None
    assert hear(111, 1) == 'its heartbeat has stopped'
    assert hear(112, 2) is None


def test_a_death_is_told_until_a_relay_has_lasted(watcher, hear):
    hear(100, 1)
    watcher.mourn('it crashed')
    assert hear(110, 1, epoch=2) == hear(114, 2, epoch=2) == 'it crashed'
    assert hear(116, 3, epoch=2) is None
