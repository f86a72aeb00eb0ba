"""Drafts a rule that a recorded stretch of events would have tripped."""

import collections
from collections.abc import Iterable, Mapping, Sequence
import dataclasses
import datetime
import math
from typing import Any, Self

from storm.model import errors
from storm.model import file_names
from storm.model import globs
from storm.model import rules

#: The names in a path, from the root.
_Path = tuple[bytes, ...]
#: What was done to each path, in the order in which they were first touched.
_Touched = dict[_Path, set[str]]


@dataclasses.dataclass(frozen=True)
class Access:
    time: datetime.datetime
    type: str
    path: _Path
    #: Of a rename.
    old_path: _Path | None = None

    @classmethod
    def of(cls, event: Mapping[str, Any]) -> Self | None:
        """Read an event's fields. None if it tells of no access to a file."""
        kind = event.get('type')
        if kind == 'alert' and event.get('rule') == 'alert':
            kind = event.get('access')
        path = _names(file_names.exact(event))
        if kind not in rules.TYPES or path is None:
            return None
        time = datetime.datetime.fromisoformat(event['time'])
        return cls(
            time.replace(tzinfo=time.tzinfo or datetime.UTC),
            kind,
            path,
            _names(file_names.exact(event, 'old_path')),
        )


def draft(name: str, accesses: Sequence[Access]) -> str:
    """Write a rule file. The accesses are in the order of their events."""
    if not accesses:
        raise errors.Invalid(
            'no event in that stretch tells of a change to a file; the '
            'monitor reports only what it watches'
        )
    times = [access.time for access in accesses]
    span = (max(times) - min(times)).total_seconds()
    if span > rules.MAX_WITHIN:
        raise errors.Invalid(
            'the events span more than 24h, which no rule can; choose a '
            'shorter stretch'
        )
    # Twice as long, because the next time may be slower.
    within = min(max(2 * span, rules.DEFAULT_WITHIN), rules.MAX_WITHIN)
    lines = [
        '# A draft. Delete the steps that do not matter, and put * in names',
        '# that vary.',
        'version 1',
        '',
        f'rule {name}',
        f'    within {math.ceil(within / 60)}m',
        *(f'    {step}' for step in _steps(_telling(accesses))),
        'end',
    ]
    return ''.join(f'{line}\n' for line in lines)


def _names(path: bytes | None) -> _Path | None:
    """Split a path, unless no file can have it."""
    if path is None or not path.startswith(b'/') or b'\0' in path:
        return None
    names = tuple(filter(None, path.split(b'/')))
    return None if {b'.', b'..'} & set(names) else names


def _telling(accesses: Iterable[Access]) -> _Touched:
    """Leave out what is likely to differ the next time, if anything remains.

    A temporary file will have another name, and a directory may exist.
    """
    touched: _Touched = {}
    made, temporary = set(), set()
    for access in accesses:
        if access.type in ('create', 'rename') and access.path not in touched:
            made.add(access.path)
        touched.setdefault(access.path, set()).add(access.type)
        gone = access.path if access.type == 'delete' else access.old_path
        if access.type in ('create', 'rename'):
            temporary.discard(access.path)
        if gone in made:
            temporary.add(gone)
    lasting = [path for path in touched if path not in temporary] or [*touched]
    above = {path[:depth] for path in lasting for depth in range(len(path))}
    return {path: touched[path] for path in lasting if path not in above}


def _steps(touched: _Touched) -> Iterable[str]:
    for place, paths in _groups(touched).items():
        seen = set().union(*(touched[path] for path in paths))
        types = ','.join(each for each in rules.TYPES if each in seen)
        count = min(len(paths), rules.MAX_COUNT)
        yield f'{types} {_glob(place)}' + f' count {count}' * (count > 1)


def _groups(paths: Iterable[_Path]) -> dict[_Path, list[_Path]]:
    """Give each path a step, or else the deepest directories that will do."""
    places = {path: _writable(path) for path in paths}
    depth, deepest = 0, max(map(len, places.values()))
    while depth < deepest:
        deeper = {place[: depth + 1] for place in places.values()}
        if len(deeper) > rules.MAX_STEPS:
            break
        depth += 1
    groups = collections.defaultdict(list)
    for path, place in places.items():
        groups[place[:depth]].append(path)
    return groups


def _writable(path: _Path) -> _Path:
    """Return the path, or as much of it as a glob has room for."""
    size = 0
    for depth, name in enumerate(path):
        size += len(_glob((name,)).encode())
        if size > globs.MAX_BYTES:
            return path[:depth]
    return path


def _glob(path: _Path) -> str:
    return globs.literal(b'/' + b'/'.join(path))
