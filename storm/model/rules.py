"""The monitor's rule files, read as storm-relay reads them."""

import codecs
from collections.abc import Iterator, Sequence
import dataclasses
import re

from storm.model import errors
from storm.model import globs

MAX_BYTES = 64 << 10
MAX_GLOBS = 1024
MAX_RULES = 64
MAX_STEPS = 32
MAX_COUNT = 1000
MAX_WITHIN = 24 * 3600
DEFAULT_WITHIN = 600

TYPES = ('read', 'write', 'create', 'delete', 'rename', 'truncate', 'attr')
CHANGES = TYPES[1:]

_FILTERS = {'watch': TYPES, 'ignore': TYPES, 'alert': CHANGES}
_SECONDS = {'s': 1, 'm': 60, 'h': 3600}
_NAME = re.compile(r'[A-Za-z0-9][A-Za-z0-9._-]{0,63}')
_RESERVED = ('alert', 'ransomware')
_CONTROL = re.compile(r'[\x00-\x08\x0a-\x1f\x7f]')
_BARE = re.compile(r'((?:\\.?|[^ \t\\])+)')
_QUOTED = {q: re.compile(rf'{q}((?:\\.|[^{q}\\])*){q}') for q in '"\''}
_BAD_NEED = 'need must be from 1 to the number of steps'


class BadRules(errors.InvalidService):
    """A mistake, and its line unless it is about the whole file."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause if line is None else f'line {line}: {cause}')
        self.cause = cause
        self.line = line


@dataclasses.dataclass(frozen=True)
class Filter:
    #: watch, ignore or alert.
    kind: str
    glob: str
    types: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Step:
    types: tuple[str, ...]
    globs: tuple[str, ...]
    #: How many distinct paths meet it.
    count: int = 1


@dataclasses.dataclass(frozen=True)
class Rule:
    name: str
    #: In seconds.
    within: int
    need: int
    steps: tuple[Step, ...]


@dataclasses.dataclass(frozen=True)
class RuleFile:
    filters: tuple[Filter, ...]
    rules: tuple[Rule, ...]


def parse(data: bytes) -> RuleFile:
    """Read a rule file, or raise :class:`BadRules` for its first mistake."""
    if len(data) > MAX_BYTES:
        raise BadRules(f'is larger than {MAX_BYTES} bytes')
    return _Parser(data).file()


def check_name(name: str, taken: Sequence[str] = ()) -> None:
    if not _NAME.fullmatch(name):
        raise ValueError(
            "a rule's name must be 1 to 64 letters, digits or ._-, and start "
            'with a letter or digit'
        )
    if name in (*_RESERVED, *taken):
        raise ValueError(f'the name {name} is taken')


class _Parser:
    """Its parts raise ValueError for a mistake in the line just read."""

    def __init__(self, data: bytes) -> None:
        self._line = 0
        self._globs = 0
        self._statements = self._read(data.removeprefix(codecs.BOM_UTF8))

    def file(self) -> RuleFile:
        try:
            return self._file()
        except ValueError as error:
            raise BadRules(str(error), self._line) from None

    def _read(self, data: bytes) -> Iterator[list[str]]:
        for line in data.split(b'\n'):
            self._line += 1
            if words := list(_words(_decoded(line))):
                yield words

    def _file(self) -> RuleFile:
        filters: list[Filter] = []
        rules: list[Rule] = []
        for number, (keyword, *rest) in enumerate(self._statements):
            if keyword in _FILTERS:
                filters.append(self._filter(keyword, rest))
            elif keyword == 'rule':
                rules.append(self._rule(_name(rest, rules)))
            elif keyword != 'version':
                raise ValueError(f'unknown statement {_shown(keyword)}')
            elif number:
                raise ValueError('version must come first')
            elif rest != ['1']:
                raise ValueError('this release reads version 1 only')
        return RuleFile(tuple(filters), tuple(rules))

    def _filter(self, kind: str, words: list[str]) -> Filter:
        if not words:
            raise ValueError(f'{kind} needs a path')
        types = _types(*words[1:]) or _FILTERS[kind]
        return Filter(kind, self._glob(words[0]), types)

    def _rule(self, name: str) -> Rule:
        opened = self._line
        within = need = need_line = None
        steps: list[Step] = []
        for keyword, *rest in self._statements:
            if keyword in ('version', 'rule', *_FILTERS):
                break
            if (keyword == 'within' and within) or (
                keyword == 'need' and need
            ):
                raise ValueError(f'{keyword} is given twice')
            if keyword == 'within':
                within = _within(rest)
            elif keyword == 'need':
                need, need_line = _number(rest), self._line
                if not need:
                    raise ValueError(_BAD_NEED)
            elif keyword != 'end':
                if len(steps) == MAX_STEPS:
                    raise ValueError(
                        f'a rule may have {MAX_STEPS} steps at most'
                    )
                steps.append(self._step(keyword, rest))
            elif rest:
                raise ValueError('end takes nothing')
            elif not steps:
                raise BadRules(f'rule {name} has no steps', opened)
            elif need and need > len(steps):
                raise BadRules(_BAD_NEED, need_line)
            else:
                within = within or DEFAULT_WITHIN
                return Rule(name, within, need or len(steps), tuple(steps))
        raise BadRules(f'rule {name} has no end', opened)

    def _step(self, first: str, words: list[str]) -> Step:
        types, count = _types(first), 1
        if 'count' in words:
            at = words.index('count')
            words, count = words[:at], _number(words[at + 1 :])
            if not 0 < count <= MAX_COUNT:
                raise ValueError(
                    f'count must be last, with a number from 1 to {MAX_COUNT}'
                )
        if not words:
            raise ValueError('a step needs a path')
        return Step(types, tuple(map(self._glob, words)), count)

    def _glob(self, word: str) -> str:
        self._globs += 1
        if self._globs > MAX_GLOBS:
            raise ValueError(f'a file may have {MAX_GLOBS} paths at most')
        globs.check(word)
        return word


def _decoded(line: bytes) -> str:
    try:
        text = line.rstrip(b' \t\r').decode()
    except UnicodeDecodeError:
        raise ValueError('it is not UTF-8') from None
    if _CONTROL.search(text):
        raise ValueError('it has a control character')
    return text


def _words(line: str) -> Iterator[str]:
    """Split a line. Backslashes stay in the words, for the globs to read."""
    rest = line.lstrip(' \t')
    while rest and rest[0] != '#':
        word = _QUOTED.get(rest[0], _BARE).match(rest)
        if word is None:
            raise ValueError('a quote is not closed')
        rest = rest[word.end() :]
        if rest[:1] not in ('', ' ', '\t'):
            raise ValueError('text follows a closing quote')
        rest = rest.lstrip(' \t')
        yield word[1]


def _name(words: list[str], earlier: list[Rule]) -> str:
    if len(words) != 1:
        raise ValueError('rule needs one name')
    check_name(words[0], [rule.name for rule in earlier])
    if len(earlier) == MAX_RULES:
        raise ValueError(f'a file may have {MAX_RULES} rules at most')
    return words[0]


def _types(*words: str) -> tuple[str, ...]:
    names = [name for word in words for name in word.split(',')]
    for name in names:
        if name not in TYPES:
            raise ValueError(f'unknown type {_shown(name)}')
    return tuple(name for name in TYPES if name in names)


def _number(words: list[str]) -> int:
    """Return the number that is the only word, or else 0."""
    valid = len(words) == 1 and re.fullmatch('[0-9]{1,9}', words[0])
    return int(words[0]) if valid else 0


def _within(words: list[str]) -> int:
    unit = _SECONDS.get(words[0][-1:], 0) if words else 0
    seconds = unit * _number([word[:-1] for word in words])
    if not 0 < seconds <= MAX_WITHIN:
        raise ValueError(
            'within must be from 1s to 24h, such as 30s, 10m or 2h'
        )
    return seconds


def _shown(word: str) -> str:
    tidy = ''.join(c if c.isprintable() else '?' for c in word[:64])
    return f'"{tidy}"'
