"""Running commands in a guest that was booted from a ``tiny`` image."""

import socket

from cloudlab import layout
import harness


def wait_ready(address: str) -> None:
    def answers() -> bool:
        try:
            socket.create_connection((address, layout.SHELL_PORT), 2).close()
        except OSError:
            return False
        return True

    harness.wait_for(answers, f'the shell of {address}', layout.PATIENCE)


def run(address: str, script: str, timeout: float = layout.PATIENCE) -> str:
    """Run *script* as root until a command fails, and return its output."""
    with socket.create_connection(
        (address, layout.SHELL_PORT), timeout
    ) as connection:
        connection.sendall(
            f'(set -e\n{script}\n) </dev/null 2>&1\n'
            'printf "\\n%d" $?; exit\n'.encode()
        )
        answer = connection.makefile(errors='backslashreplace').read()
    output, _, status = answer.rpartition('\n')
    if status != '0':
        raise harness.CommandFailed(
            f'{script!r} ended with status {status} in {address}:\n{output}'
        )
    return output
