"""Any text stays text. This needs the lab only for its Django."""

import html
import random
import re

import pytest

from storm.dashboard import text

PIECES = [*'<>&"\'{}$%\\ \n\0aé\u202e\udc80', '{$', '$}', '&lt;', '</bdi>']


@pytest.mark.parametrize('seed', range(3))
def test_no_text_becomes_markup(seed):
    dice = random.Random(seed)
    for _ in range(500):
        value = ''.join(dice.choices(PIECES, k=dice.randint(1, 8)))
        element = '<bdi [^<>]* ng-non-bindable>([^<>"]*)</bdi>'
        shown = html.unescape(re.fullmatch(element, text.exact(value))[1])
        assert shown.isprintable()
        assert shown == value or not value.isprintable()
        plain = text.plain(value)
        assert '{$' not in plain and '$}' not in plain
        assert plain.replace('\N{WORD JOINER}', '') == shown
