"""The parser of rule files, on the cases that the relay's passes too."""

import dataclasses
import json
import pathlib
import random

import pytest

from storm.model import globs
from storm.model import rules

SOURCE = pathlib.Path(__file__).parents[4]
CASES = json.loads((SOURCE / 'relay/tests/rule-cases.json').read_text())


def cases(kind):
    ids = [case['name'] for case in CASES[kind]]
    return pytest.mark.parametrize('case', CASES[kind], ids=ids)


def content(case):
    if 'hex' in case:
        return bytes.fromhex(case['hex'])
    text = case['text']
    pieces = [(text, 1)] if isinstance(text, str) else text
    return ''.join(piece * times for piece, times in pieces).encode()


@cases('good')
def test_a_good_file_means_what_it_does_to_the_relay(case):
    parsed = dataclasses.asdict(rules.parse(content(case)))
    expected = {'filters': case['filters'], 'rules': case['rules']}
    assert json.loads(json.dumps(parsed)) == expected


@cases('bad')
def test_a_mistake_is_named_with_its_line(case):
    with pytest.raises(rules.BadRules) as caught:
        rules.parse(content(case))
    error = caught.value
    assert (error.line, error.cause) == (case['line'], case['cause'])


def test_any_path_can_be_written_as_one_printable_word():
    dice = random.Random(5)
    pieces = [bytes([byte]) for byte in range(1, 256) if byte != ord('/')]
    pieces += [each.encode() for each in ('é', '\u202e', '\\x41', '\u2028')]
    for _ in range(500):
        word = globs.literal(b'/a' + b''.join(dice.choices(pieces, k=8)))
        (watch,) = rules.parse(f'watch {word}'.encode()).filters
        assert watch.glob == word
        assert word.isprintable()
