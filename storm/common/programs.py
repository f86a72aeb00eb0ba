"""Run a system program and turn its failure into a readable error."""

import subprocess

from storm.model import errors

TIMEOUT = 60


def run(*argv: str, stdin: str = '', env: dict[str, str] | None = None) -> str:
    """Return the program's output. No argument may be a secret."""
    try:
        result = subprocess.run(
            argv,
            input=stdin,
            env=env,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise errors.Unavailable(f'Cannot run {argv[0]}: {error}') from error
    if result.returncode:
        cause = result.stderr.strip().partition('\n')[0]
        raise errors.Unavailable(
            f'{argv[0]} failed with status {result.returncode}: {cause}'
        )
    return result.stdout
