"""The tutorial, typed in as it stands, in a folder outside the checkout."""

import dataclasses
import itertools
import re
import shlex
import subprocess
import sys
import textwrap

import harness
from storm.tests.system import instance

TUTORIAL = (
    instance.CHECKOUT / 'doc/source/contributor/plugin.rst'
).read_text()


@dataclasses.dataclass
class Step:
    command: str
    shown: list[str]  # Lines of its output, in which ... stands for any text.

    def is_borne_out_by(self, output):
        patterns = (
            '.*'.join(map(re.escape, line.split('...'))) for line in self.shown
        )
        return all(re.search(f'^{p}$', output, re.M) for p in patterns)


def blocks(language):
    pattern = rf'^\.\. code-block:: {language}\n\n((?:   .*\n|\n)+)'
    return [textwrap.dedent(b) for b in re.findall(pattern, TUTORIAL, re.M)]


def steps():
    text = ''.join(blocks('console')).replace('\\\n', '')
    for entry in re.split(r'^# ', text, flags=re.M)[1:]:
        command, *shown = entry.strip().splitlines()
        yield Step(command, shown)


class Terminal:
    """Types into a shell, and keeps each command's output in *directory*."""

    def __init__(self, shell, directory):
        self._shell = shell
        self._logs = (directory / f'step-{n}.log' for n in itertools.count())

    def type(self, command):
        """Return the exit status, and the file that has the output."""
        log = next(self._logs)
        print(
            f'{{ {command}\n}} </dev/null >{shlex.quote(str(log))} 2>&1',
            'echo $?',
            sep='\n',
            file=self._shell.stdin,
            flush=True,
        )
        return int(self._shell.stdout.readline()), log

    def follow(self, step):
        status, log = self.type(step.command)
        if step.command.endswith('&'):
            harness.wait_for(
                lambda: step.is_borne_out_by(log.read_text()), step.command
            )
        output = log.read_text()
        is_to_fail = any('failed' in line for line in step.shown)
        assert bool(status) == is_to_fail, f'{step.command}\n{output}'
        assert step.is_borne_out_by(output), f'{step.command}\n{output}'


def test_the_tutorial(tmp_path):
    folder, state = tmp_path / 'mine', tmp_path / 'state'
    folder.mkdir()
    [source] = blocks('c')
    (folder / 'protect.c').write_text(source)
    environment = {
        'HOME': str(tmp_path),
        'PATH': f'{sys.prefix}/bin:/usr/sbin:/usr/bin:/sbin:/bin',
        'VIRTUAL_ENV': sys.prefix,
    }

    with (
        harness.private_network(),
        subprocess.Popen(
            ['bash'],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,
            env=environment,
        ) as shell,
    ):
        terminal = Terminal(shell, tmp_path)
        terminal.type(
            'storm-standalone() '
            f'{{ command storm-standalone "$@" --state={state}; }}'
        )
        try:
            for step in steps():
                terminal.follow(step)
        finally:
            terminal.type('kill $(jobs -p); storm-standalone down')

    stored = (state / 'volumes/disk.img').read_bytes()
    assert stored[2 * harness.MIB :][:4096] == b'\7' * 4096
    assert stored[:4096] == stored[harness.MIB :][:4096] == bytes(4096)
