"""Globs that are valid, but hardly match what their author meant."""

from collections.abc import Iterable, Iterator, Mapping
import re
from typing import Any

from storm.model import rules

_PITFALLS = {
    r'(^|\s)[\u2018-\u201f\xab\xbb]': 'only " and \' are quotes',
    r'[^\S \t\r\n]|[\u200b\u2060\ufeff]': 'it has an invisible character',
    r'^~/': '~ is not a home directory',
    r'(?<!\\)\{[^/]*,[^/]*\}': 'braces give no alternatives',
}
#: The options that take globs, by service.
_GLOBS = {'monitor': ('watch', 'alert'), 'replicate': ('only',)}


def cause(text: str) -> str | None:
    """Say what is likely to be wrong with a glob, or a line that has one."""
    for pattern, found in _PITFALLS.items():
        if re.search(pattern, text):
            return found
    return None


def in_globs(globs: Iterable[str]) -> Iterator[str]:
    for glob in globs:
        if found := cause(glob):
            yield _warning(glob, found)


def in_service(service: Mapping[str, Any]) -> Iterator[str]:
    for key in _GLOBS.get(service['name'], ()):
        yield from in_globs(service['options'].get(key, []))


def in_file(text: str) -> Iterator[str]:
    parsed = rules.parse(text.encode())
    yield from in_globs(each.glob for each in parsed.filters)
    for step in (step for rule in parsed.rules for step in rule.steps):
        yield from in_globs(step.globs)
        for glob in step.globs:
            if set(glob.split(',')) <= set(rules.TYPES):
                yield _warning(
                    glob, 'the types of a step are joined by commas'
                )


def _warning(glob: str, found: str) -> str:
    return f'Warning: {glob} is taken as a file name; {found}.'
