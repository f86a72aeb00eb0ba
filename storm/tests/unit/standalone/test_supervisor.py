import os
import signal

import pytest

import harness
from storm.standalone import processes
from storm.standalone import supervisor
from storm.standalone.layout import Layout


@pytest.fixture
def table(tmp_path):
    layout = Layout(tmp_path)
    layout.run = layout.logs = tmp_path
    table = processes.Table(layout)
    yield table
    table.remove('job', patience=0)


def add(table, script):
    table.add(
        processes.Program(name='job', argv=['sh', '-c', script], labels={})
    )


def supervise(table, until):
    watcher = supervisor.Supervisor(table)
    return harness.wait_for(lambda: watcher.check() or until(), 'a condition')


def test_a_new_supervisor_adopts_and_restarts(table):
    add(table, 'exec sleep 600')
    first = supervise(table, lambda: table.pid('job'))
    assert supervise(table, lambda: table.pid('job')) == first
    os.kill(first, signal.SIGKILL)
    supervise(table, lambda: table.pid('job') not in (None, first))
    assert table.starts('job') == 2


def test_a_program_s_child_does_not_pass_for_the_program(table):
    add(table, 'sleep 600 & echo $!')
    table.revive('job').wait()
    try:
        assert table.pid('job') is None
    finally:
        os.kill(int(table.last_words('job')), signal.SIGKILL)


def test_a_removed_program_is_ended_and_stays_so(table):
    add(table, 'trap "" TERM; echo ready; sleep 600')
    child = table.revive('job')
    harness.wait_for(lambda: table.last_words('job') == 'ready', 'the trap')
    table.remove('job', patience=0.1)
    assert child.wait() == -signal.SIGKILL
    assert table.revive('job') is None
    assert table.known() == []


def test_a_log_is_kept_within_bounds(table, monkeypatch):
    monkeypatch.setattr(supervisor, 'MAX_LOG_BYTES', 10)
    add(table, 'echo a long line of text; exec sleep 600')
    older = table.log('job').with_suffix('.log.1')
    supervise(table, older.exists)
    assert older.read_text() == 'a long line of text\n'
    assert table.log('job').read_text() == ''


def test_last_words_are_never_those_of_an_earlier_start(table):
    table.log('job').write_text('half a li')
    since = table.logged('job')
    assert table.last_words('job', since) == 'it logged nothing'
    add(table, 'echo cause')
    table.revive('job').wait()
    assert table.last_words('job', since) == 'cause'
