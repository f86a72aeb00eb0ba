"""Whatever dies comes back, and no acknowledged write is lost."""

import contextlib
import os
import signal

import pytest

import harness


@pytest.fixture(scope='module')
def urls(storm):
    for name in 'bound', 'direct':
        storm.create(name)
    storm.bind(storm.chain('vault', 'encrypt'), 'bound')
    return storm.attach('bound'), storm.attach('direct')


@pytest.fixture
def io_goes_on(storm, urls):
    """Load both volumes. Call the result to see writes complete on each."""

    def wait():
        for load in loads:
            load.wait_for_writes(50)

    with contextlib.ExitStack() as stack:
        loads = [
            stack.enter_context(
                harness.Load(
                    url, verify=True, reconnect=True, depth=2, rate=500
                )
            )
            for url in urls
        ]
        wait()
        yield wait
        for load in loads:
            assert load.finish().verified
    harness.wait_for(lambda: storm.status()['state'] == 'up', 'all is well')


@contextlib.contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize(
    'role',
    [
        'supervisor',
        'daemon',
        'box-agent',
        'ovsdb-server',
        'ovs-vswitchd',
        'tgtd',
    ],
)
def test_a_killed_process_comes_back_alone(storm, io_goes_on, role):
    def others():
        return [p for p in storm.status()['processes'] if p['role'] != role]

    before = others()
    storm.kill(role)
    io_goes_on()
    assert others() == before


def test_io_needs_no_daemon(storm, urls, io_goes_on):
    (daemon,), (supervisor,) = storm.pids('daemon'), storm.pids('supervisor')
    with frozen(daemon):
        io_goes_on()
    with frozen(supervisor):
        os.kill(daemon, signal.SIGKILL)
        io_goes_on()
        assert storm.status()['reason'] == 'not running: daemon'
        storm.kill('relay')
        io_goes_on()
    # The daemon is not back yet, so this has to wait for it.
    assert storm.attach('bound') == urls[0]


@pytest.mark.parametrize(
    'damage',
    [
        'ip -n {box} link del eth0',
        'ip netns del {box}',
        'ip -n {switch} link del host',
    ],
)
def test_a_broken_network_is_mended(storm, io_goes_on, damage):
    names = {n['role']: n['name'] for n in storm.status()['namespaces']}
    harness.run(*damage.format(**names).split())
    harness.wait_for(
        lambda: names['box'] in harness.run('ip', 'netns').stdout, 'the box'
    )
    io_goes_on()
    assert len(storm.pids('relay')) == 1
