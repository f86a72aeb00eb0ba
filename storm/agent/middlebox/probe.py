"""Short runs of storm-relay that need no volume, but do run a plugin."""

import dataclasses
import os
import select
import signal
import subprocess
import time
from typing import IO

from storm.agent.middlebox import memory
from storm.agent.middlebox import relay

TIMEOUT = 20.0
#: Of each of its two streams.
MAX_OUTPUT_BYTES = 256 << 10


@dataclasses.dataclass(frozen=True)
class Result:
    stdout: list[bytes]
    stderr: list[bytes]
    #: None if it succeeded.
    error: str | None


def run(program: relay.Program, *arguments: str) -> Result:
    # Nobody would end one that hangs after the agent has died.
    command = ['setpriv', '--pdeathsig', 'KILL', program.path, *arguments]
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as child:
        assert child.stdout and child.stderr

        def kill() -> None:
            os.killpg(child.pid, signal.SIGKILL)

        watch = memory.Watch(child.pid, program.memory_limit, kill)
        watch.start()
        outputs = {child.stdout: bytearray(), child.stderr: bytearray()}
        try:
            offence = _gather(child.pid, outputs)
        finally:
            watch.finish()
            kill()
    stdout, stderr = (bytes(each).splitlines() for each in outputs.values())
    error = None
    if offence := offence or watch.offence:
        error = f'it {offence}'
    elif child.returncode:
        error = relay.Ending.of(child.returncode, stderr).reason
    return Result(stdout, stderr, error)


def _gather(pid: int, outputs: dict[IO[bytes], bytearray]) -> str | None:
    """Read until the process ends, or return how it broke a limit."""
    deadline = time.monotonic() + TIMEOUT
    buffers = {stream.fileno(): data for stream, data in outputs.items()}
    with open(os.pidfd_open(pid), 'rb', buffering=0) as process:
        poller = select.poll()
        for descriptor in process.fileno(), *buffers:
            poller.register(descriptor, select.POLLIN)
        while (left := deadline - time.monotonic()) > 0:
            ready = {descriptor for descriptor, _ in poller.poll(left * 1000)}
            if ready == {process.fileno()}:
                return None
            for descriptor in ready & buffers.keys():
                data = os.read(descriptor, MAX_OUTPUT_BYTES)
                buffers[descriptor] += data
                if not data:
                    poller.unregister(descriptor)
                elif len(buffers[descriptor]) > MAX_OUTPUT_BYTES:
                    return f'printed more than {MAX_OUTPUT_BYTES >> 10} KiB'
    return f'did not finish in {TIMEOUT:g} s'
