"""Typing a page of the manual into a shell."""

import contextlib
import dataclasses
import itertools
import pathlib
import re
import shlex
import subprocess
import textwrap
import time

import harness

SOURCE = pathlib.Path(__file__).parents[2] / 'doc/source'


@dataclasses.dataclass
class Step:
    prompt: str
    command: str
    shown: list[str]  # Lines of its output, in which ... stands for any text.

    def is_borne_out_by(self, output):
        patterns = (
            '.*'.join(map(re.escape, line.split('...'))) for line in self.shown
        )
        return all(re.search(f'^{p} *$', output, re.M) for p in patterns)

    def check(self, status, output):
        is_to_fail = any('failed' in line for line in self.shown)
        assert bool(status) == is_to_fail, f'{self.command}\n{output}'
        assert self.is_borne_out_by(output), f'{self.command}\n{output}'


class Page:
    def __init__(self, name):
        self._text = (SOURCE / f'{name}.rst').read_text()

    def blocks(self, language):
        pattern = rf'^\.\. code-block:: {language}\n\n((?:   .*\n|\n)+)'
        found = re.findall(pattern, self._text, re.M)
        return [textwrap.dedent(block) for block in found]

    def steps(self):
        text = ''.join(self.blocks('console')).replace('\\\n', '')
        _, *parts = re.split(r'^((?:\S+@\S+)?[#$]) ', text, flags=re.M)
        for prompt, entry in zip(parts[::2], parts[1::2], strict=True):
            command, *shown = filter(None, entry.splitlines())
            yield Step(prompt, command, shown)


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
        step.check(status, log.read_text())

    def look(self, step, patience=300):
        """Repeat a command that changes nothing, until it shows the same."""
        deadline = time.monotonic() + patience
        while True:
            status, log = self.type(step.command)
            output = log.read_text()
            late = time.monotonic() > deadline
            if status or late or step.is_borne_out_by(output):
                return step.check(status, output)


@contextlib.contextmanager
def terminal(folder, environment):
    """Give a shell that works in *folder*. Its logs go beside that."""
    with subprocess.Popen(
        ['bash'],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=folder,
        env=environment,
    ) as shell:
        yield Terminal(shell, folder.parent)
