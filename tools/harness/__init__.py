"""Real servers in private networks, for tests and benchmarks. Needs root.

Whatever starts a process is a context manager that also ends it::

    with (
        harness.private_network(),
        harness.Tgtd(directory) as tgtd,
    ):
        volume = tgtd.add_target('disk', size=64 * harness.MIB)
        with harness.Relay(volume.url, directory) as relay:
            harness.run_load(relay.url, verify=True, seconds=1)
"""

from harness.copies import copy_states
from harness.copies import replicating_relay
from harness.disk import Disk
from harness.guard import Guard
from harness.guest import run_in_guest
from harness.load import LOAD_MARKER
from harness.load import Load
from harness.load import run_load
from harness.mariadb import MariaDB
from harness.mariadb import Sysbench
from harness.mariadb import database_on
from harness.network import Namespace
from harness.network import private_network
from harness.process import CommandFailed
from harness.process import Process
from harness.process import cpu_seconds
from harness.process import pss
from harness.process import run
from harness.relay import Relay
from harness.relay import run_relay
from harness.spindle import SpinningDisk
from harness.spindle import SpinningDisks
from harness.store import Store
from harness.store import stores
from harness.tgt import MIB
from harness.tgt import Target
from harness.tgt import Tgtd
from harness.wait import wait_for

__all__ = [
    'LOAD_MARKER',
    'MIB',
    'CommandFailed',
    'Disk',
    'Guard',
    'Load',
    'MariaDB',
    'Namespace',
    'Process',
    'Relay',
    'SpinningDisk',
    'SpinningDisks',
    'Store',
    'Sysbench',
    'Target',
    'Tgtd',
    'copy_states',
    'cpu_seconds',
    'database_on',
    'private_network',
    'pss',
    'replicating_relay',
    'run',
    'run_in_guest',
    'run_load',
    'run_relay',
    'stores',
    'wait_for',
]
