"""YAML as people write it, in which every value is text.

So ``on``, ``010`` and ``1:30`` stay what was typed.
"""

from collections.abc import Iterator
import contextlib
import math
import re
from typing import Any

import yaml

from storm.osc import pitfalls
from storm.osc.text_files import Mistake

MAX_DEPTH = 16
#: Keys, values, lists and mappings.
MAX_NODES = 20_000

_NULLS = ('', '~', 'null', 'Null', 'NULL')


def compose(name: str, text: str) -> yaml.Node | None:
    """Give the one document of the file ``name``, unless it is empty."""
    try:
        # What follows a last "---" is an empty document.
        found = (
            n for n in yaml.compose_all(text, _Composer) if not is_null(n)
        )
        first, second = next(found, None), next(found, None)
    except yaml.MarkedYAMLError as error:
        raise _explained(name, text, error) from None
    except yaml.reader.ReaderError as error:
        number = text.count('\n', 0, error.position) + 1
        raise Mistake(name, 'it has a control character', number) from None
    if second is not None:
        cause = 'a second document; give each chain a file of its own'
        raise Mistake(name, cause, line(second))
    return first


@contextlib.contextmanager
def naming_the_invisible(name: str, text: str) -> Iterator[None]:
    """Add to a mistake what its line may have brought from a web page."""
    try:
        yield
    except Mistake as error:
        # YAML may notice only in the next line.
        numbered = list(enumerate(text.split('\n'), 1))[: error.line or 0]
        for number, words in reversed(numbered[-2:]):
            if found := re.search(pitfalls.INVISIBLE, words):
                cause = (
                    f'{error.cause}; line {number} has the invisible '
                    f'character U+{ord(found[0]):04X} '
                    f'in column {found.start() + 1}'
                )
                raise Mistake(name, cause, error.line) from None
        raise


def dump(document: object, *, unicode: bool) -> str:
    """Without ``unicode``, all that is not ASCII is spelt with escapes."""
    options: dict[str, Any] = {'sort_keys': False, 'width': math.inf}
    text: str = yaml.dump(
        document, None, _Dumper, allow_unicode=True, **options
    )
    # YAML would leave a direction mark, say, for the terminal to act on.
    if not (unicode and re.sub('[\t\n]', '', text).isprintable()):
        text = yaml.dump(document, None, _Dumper, **options)
    return text


def is_null(node: yaml.Node) -> bool:
    plain = isinstance(node, yaml.ScalarNode) and node.style is None
    return plain and node.value in _NULLS


def line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


class _Dumper(yaml.SafeDumper):
    """Writes as people do: lists indented, and several lines as a block."""

    def increase_indent(
        self, flow: bool = False, indentless: bool = False
    ) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def analyze_scalar(self, scalar: str) -> Any:
        analysis = super().analyze_scalar(scalar)
        with_spaces = super().analyze_scalar(scalar.replace('\t', ' '))
        analysis.allow_block = with_spaces.allow_block
        return analysis

    def text(self, data: str) -> yaml.Node:
        style = '|' if '\n' in data else None
        return self.represent_scalar('tag:yaml.org,2002:str', data, style)


_Dumper.add_representer(str, _Dumper.text)


class _Composer(yaml.BaseLoader):
    """Stops at the limits, and at what no chain can hold."""

    depth = nodes = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        self.nodes += 1
        problem = None
        if getattr(event, 'tag', None) not in (None, 'tag:yaml.org,2002:str'):
            problem = 'tags are not supported'
        elif self.depth == MAX_DEPTH:
            problem = f'it is nested more than {MAX_DEPTH} deep'
        elif self.nodes > MAX_NODES:
            problem = f'the file has over {MAX_NODES} keys and values'
        if problem:
            raise yaml.MarkedYAMLError(None, None, problem, event.start_mark)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def scan_flow_scalar(self, style: str) -> Any:
        start = self.get_mark()
        try:
            token = super().scan_flow_scalar(style)
            token.value.encode()
        except (ValueError, OverflowError):
            problem = 'an escape stands for no character'
            raise yaml.MarkedYAMLError(None, None, problem, start) from None
        return token


def _explained(name: str, text: str, error: yaml.MarkedYAMLError) -> Mistake:
    # An open quote or bracket, or a key with no colon, is noticed only later.
    opened = any(w in (error.context or '') for w in ('scanning', 'flow'))
    mark = (opened and error.context_mark) or error.problem_mark
    assert mark
    cause = ', '.join(filter(None, (error.context, error.problem)))
    character = text[mark.index : mark.index + 1]
    if character == '\t':
        cause = 'a tab; YAML takes only spaces there'
    elif text.startswith('```', mark.index):
        cause = 'a code fence; delete the lines that start with ```'
    elif character and character in '*&!%@`':
        cause += f'; put quotes around a value that starts with {character}'
    elif character == ':':
        cause += '; check the indentation, and quote a value that has ": "'
    elif 'block' in cause:
        cause += '; check the indentation'
    return Mistake(name, cause, mark.line + 1)
