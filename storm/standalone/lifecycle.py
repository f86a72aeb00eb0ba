"""Bring an instance up, and take it down."""

from collections.abc import Callable, Iterator
import contextlib
import fcntl
import os
import secrets
import time

from storm.agent.steering import switch as switching
from storm.common import loops
from storm.common import programs
from storm.model import errors
from storm.privileged import links
from storm.privileged import ovs
from storm.standalone import addresses
from storm.standalone import boxes
from storm.standalone import exports
from storm.standalone import fabric
from storm.standalone import hazards
from storm.standalone import prerequisites
from storm.standalone import processes
from storm.standalone import progress
from storm.standalone import space
from storm.standalone import supervisor
from storm.standalone import tgt
from storm.standalone import volumes
from storm.standalone.layout import Layout
from storm.standalone.settings import Settings

#: Seconds for a program to start, and for all chains to come back.
START_TIMEOUT = 120
SETTLE_TIMEOUT = 120


def up(layout: Layout) -> bool:
    """Start whatever is not running.

    :returns: False if some chain was not back in time. Work on it goes on.
    """
    prerequisites.check()
    layout.state.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _alone(layout):
        if problem := space.problem(layout):
            raise errors.Unavailable(problem)
        settings = Settings.find(layout)
        # Refuse a damaged list now, while that is easy to explain.
        volumes.Volumes(layout).all()
        if settings is None:
            # Something may still run for a directory that has been deleted.
            hazards.refuse_loss(layout)
            _stop(layout)
            settings = Settings(
                subnet=addresses.choose_subnet(links.routed_networks()),
                token=secrets.token_hex(32),
            )
            settings.save(layout)
        was_up = layout.is_up()
        try:
            _start(layout, settings.network)
        except BaseException:
            if not was_up:
                _stop(layout)
            raise
    loops.wait_until(
        lambda: _is_settled(layout) or not layout.is_up(), SETTLE_TIMEOUT
    )
    return _is_settled(layout)


def down(layout: Layout, force: bool = False) -> None:
    """Stop everything, keeping the state directory as it is."""
    with _alone(layout):
        if not force:
            hazards.refuse_loss(layout)
        _stop(layout)


@contextlib.contextmanager
def _alone(layout: Layout) -> Iterator[None]:
    """Keep out any other ``up`` or ``down`` of this instance."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(FileNotFoundError):
            directory = os.open(layout.state, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, directory)
            fcntl.flock(directory, fcntl.LOCK_EX)
        yield


def _is_settled(layout: Layout) -> bool:
    return progress.read(layout) is progress.Stage.SETTLED


def _start(layout: Layout, network: addresses.StorageNetwork) -> None:
    if not links.exists(None, layout.name):
        _check_subnet(layout, str(network.subnet))
    layout.logs.mkdir(mode=0o700, exist_ok=True)
    if not layout.is_up():
        layout.run.mkdir(parents=True, exist_ok=True)
        options = 'mode=0700,nosuid,nodev'
        programs.run(
            'mount', '-t', 'tmpfs', '-o', options, 'storm', str(layout.run)
        )
    if not layout.state_link.is_symlink():
        layout.state_link.symlink_to(layout.state)
    fabric.build(layout, network)
    fabric.create_database(layout)

    table = processes.Table(layout)
    table.add(supervisor.program(layout))
    table.revive(supervisor.NAME)
    ovsdb, vswitchd = fabric.ovs_programs(layout)
    run_dir, datapath = str(layout.ovs), fabric.datapath_type()
    daemon = processes.Program(
        name=progress.DAEMON,
        argv=processes.python('storm.standalone.daemon', layout.state),
        labels={'role': progress.DAEMON},
    )
    _launch(table, ovsdb, lambda: ovs.list_ports(run_dir))
    _launch(
        table,
        vswitchd,
        lambda: ovs.create_bridge(run_dir, switching.BRIDGE, datapath),
    )
    _launch(
        table, tgt.program(layout), exports.Exports(layout, network).restore
    )
    _launch(table, daemon, lambda: _check_daemon(layout))


def _check_subnet(layout: Layout, subnet: str) -> None:
    if routes := addresses.clashes(subnet, links.routed_networks()):
        raise errors.Conflict(
            f'{layout.state} has the subnet {subnet}, but this host now has '
            f'a route to {routes[0]} (see "ip route"); take down the other '
            'instance or network that uses it'
        )


def _check_daemon(layout: Layout) -> None:
    if progress.read(layout) is progress.Stage.STARTING:
        raise errors.Unavailable('its API is not listening')


def _launch(
    table: processes.Table,
    program: processes.Program,
    call: Callable[[], object],
) -> None:
    """Have a program run, and wait until a call to it goes through."""
    name = program.name
    deadline = time.monotonic() + START_TIMEOUT
    restarted = table.starts(name) + 2
    old_words = table.logged(name)
    table.add(program)
    while True:
        try:
            call()
            return
        except errors.Unavailable as error:
            died = table.starts(name) >= restarted
            if died or time.monotonic() > deadline:
                cause = table.last_words(name, old_words) if died else error
                raise errors.Unavailable(
                    f'{name} does not start: {cause} (see {table.log(name)})'
                ) from error
        time.sleep(0.05)


def _stop(layout: Layout) -> None:
    table = processes.Table(layout)
    # First those that would undo our work, then the data path from the top.
    table.remove(progress.DAEMON)
    table.remove(supervisor.NAME)
    for box in boxes.in_path_order(layout):
        box.halt()
    # tgtd ignores SIGTERM, and holds no data of its own.
    table.remove(tgt.NAME, patience=0)
    for name in table.known():
        table.remove(name)
    fabric.remove(layout)
    if layout.is_up():
        programs.run('umount', '--lazy', str(layout.run))
    with contextlib.suppress(FileNotFoundError):
        layout.run.rmdir()
