"""Plugins' files: who may write them, what they declare, and steady copies."""

from collections.abc import Iterable
import json
import os
import pathlib
import re
import stat
from typing import Any

from storm.agent.middlebox import journal
from storm.agent.middlebox import probe
from storm.agent.middlebox import relay
from storm.common import files
from storm.rpc import box

#: Of a file that has to be copied.
MAX_BYTES = 64 << 20

# Up to the first comma that is not doubled.
_NAME = re.compile(r'(?:[^,]|,,)*')
_TRAITS = {'formats': 'keeps a format', 'transforms': 'transforms data'}


class Unusable(Exception):
    """A plugin cannot be run."""


class Shelf:
    """The plugins of one relay.

    A file that can change is copied here, and the copy is what is checked and
    loaded: ``cp`` over a loaded library would change the code that is running.
    """

    def __init__(
        self,
        program: relay.Program,
        directory: pathlib.Path,
        log: journal.Journal,
    ) -> None:
        self._program = program
        self._copies = directory / 'plugins'
        self._log = log

    def describe(self, path: str) -> dict[str, Any]:
        """Return what a plugin declares."""
        return self._describe(path, self._take(path))

    def prepare(
        self, services: Iterable[str], plugins: Iterable[box.Plugin]
    ) -> list[str]:
        """Check a stack's plugins, and return its services as they load."""
        places = {}
        for plugin in dict.fromkeys(plugins):
            place = self._take(plugin.path)
            _check_traits(plugin, self._describe(plugin.path, place))
            places[_escaped(plugin.path)] = _escaped(place)
        return [
            _NAME.sub(lambda name: places.get(name[0], name[0]), service, 1)
            for service in services
        ]

    def record(self, lines: list[bytes]) -> None:
        """Log a relay's output, with each copy under its original's name."""
        prefix = bytes(self._copies)
        self._log.add([line.replace(prefix, b'') for line in lines])

    def reword(self, reason: str) -> str:
        return reason.replace(str(self._copies), '')

    def _take(self, name: str) -> str:
        path = pathlib.Path(name)
        if not path.is_absolute() or '..' in path.parts:
            raise Unusable(f'{name} must be an absolute path, without ".."')
        try:
            if not stat.S_ISREG(path.stat().st_mode):
                raise Unusable(f'the plugin {name} is not a regular file')
            _check_writers(path, name)
            if os.statvfs(path).f_flag & os.ST_RDONLY:
                return name
            with path.open('rb') as file:
                code = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise Unusable(
                f'cannot read the plugin {name}: {error.strerror}'
            ) from None
        if len(code) > MAX_BYTES:
            raise Unusable(f'{name} is larger than {MAX_BYTES >> 20} MiB')
        copy = self._copies / path.relative_to(path.root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        files.replace(copy, code)
        return str(copy)

    def _describe(self, name: str, place: str) -> dict[str, Any]:
        result = probe.run(self._program, '--describe', place)
        if result.error:
            self.record(result.stdout + result.stderr)
            cause = self.reword(result.error)
            raise Unusable(cause if name in cause else f'{name}: {cause}')
        try:
            return dict(json.loads(b''.join(result.stdout)))
        except ValueError:
            raise Unusable(f'{name} gave no declaration') from None


def _escaped(path: str) -> str:
    return path.replace(',', ',,')


def _check_traits(plugin: box.Plugin, declaration: dict[str, Any]) -> None:
    for trait, words in _TRAITS.items():
        if declaration[trait] != getattr(plugin, trait):
            change = 'now' if declaration[trait] else 'no longer'
            raise Unusable(
                f'{plugin.path} {change} {words}, unlike the plugin that was '
                'registered; put that one back'
            )


def _check_writers(path: pathlib.Path, name: str) -> None:
    """Refuse a file that any user of the machine could have put there.

    Its code would run with the agent's rights.
    """
    for part in path, *path.parents:
        found, directory = part.lstat(), part.parent.stat()
        is_ours = found.st_uid in (0, os.geteuid())
        if directory.st_mode & stat.S_IWOTH and not (
            directory.st_mode & stat.S_ISVTX and is_ours
        ):
            raise Unusable(
                f'any user could replace the plugin {name}, because all may '
                f'write in {part.parent}; move it elsewhere'
            )
        if stat.S_ISLNK(found.st_mode):
            _check_writers(part.parent / part.readlink(), name)
        elif stat.S_ISREG(found.st_mode) and found.st_mode & stat.S_IWOTH:
            raise Unusable(
                f'any user could change the plugin {name}; run "chmod o-w" '
                'on it'
            )
