"""Globs that are valid, but hardly match what their author meant."""

from collections.abc import Iterable, Iterator, Mapping
import re
from typing import Any

from storm.model import rules

INVISIBLE = r'[^\S \t\r\n]|[\u200b\u2060\ufeff]'

_PITFALLS = {
    r'(^|\s)[\u2018-\u201f\xab\xbb]': 'only " and \' are quotes',
    INVISIBLE: 'it has an invisible character',
    r'^~/': '~ is not a home directory',
    r'(?<!\\)\{[^/]*,[^/]*\}': 'braces give no alternatives',
}
#: These would be no cause of a mistake in a whole line.
_IN_A_GLOB = _PITFALLS | {
    r'(^-|[,; ])/': 'give each path by itself, in YAML after a "- "',
    r'[\u0300-\u036f]': 'an accent is a character of its own, as macOS '
    'writes it, and matches only a name that is spelt so',
}
#: The options that take globs, by service.
_GLOBS = {'monitor': ('watch', 'alert'), 'replicate': ('only',)}


def cause(line: str) -> str | None:
    """Say what is likely to be behind a mistake in a line of rules."""
    return _first(_PITFALLS, line)


def in_globs(globs: Iterable[str]) -> Iterator[str]:
    for glob in globs:
        if found := _first(_IN_A_GLOB, glob):
            yield _warning(glob, found)


def in_service(service: Mapping[str, Any]) -> Iterator[str]:
    for key in _GLOBS.get(service['name'], ()):
        yield from in_globs(service['options'].get(key, []))
    if service['name'] == 'insight':
        overrides = service['options'].get('class', [])
        yield from in_globs(each.partition(':')[2] for each in overrides)


def in_file(text: str) -> Iterator[str]:
    parsed = rules.parse(text.encode())
    if not (parsed.filters or parsed.rules):
        yield 'Warning: the rule file is empty.'
    yield from in_globs(each.glob for each in parsed.filters)
    for step in (step for rule in parsed.rules for step in rule.steps):
        yield from in_globs(step.globs)
        for glob in step.globs:
            if set(glob.split(',')) <= set(rules.TYPES):
                yield _warning(
                    glob, 'the types of a step are joined by commas'
                )


def _first(pitfalls: Mapping[str, str], text: str) -> str | None:
    found = (v for pattern, v in pitfalls.items() if re.search(pattern, text))
    return next(found, None)


def _warning(glob: str, found: str) -> str:
    return f'Warning: {glob} is taken as a file name; {found}.'
