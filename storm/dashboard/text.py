"""Showing text that a tenant, a guest or a box has chosen.

Horizon's own escaping keeps AngularJS out by turning ``{$`` into ``{%``. That
is safe, but it is another name, and it lets invisible characters through.
"""

import html
import re

from django.utils import html as django_html
from django.utils import safestring

from storm import client
from storm import model
from storm.model import file_names

#: Between the two characters of one of AngularJS's delimiters.
_DELIMITER = re.compile(r'(?<=\{)(?=\$)|(?<=\$)(?=\})')


def plain(value: object) -> str:
    """Give text for a title, a toast or a label, which Django will escape."""
    return _DELIMITER.sub('\N{WORD JOINER}', model.printable(str(value)))


def exact(value: object) -> str | None:
    """Give an element from which the text can be copied as it is."""
    if value is None or value == '':
        return None
    return _element(model.printable(str(value)))


def lines(value: str) -> str:
    """Like :func:`exact`, for text whose lines and tabs are to stay."""
    parts = re.split(r'\r?(\n|\t)', value)
    parts[::2] = map(model.printable, parts[::2])
    return _element(''.join(parts))


def file_name(fields: client.Document, name: str = 'path') -> str | None:
    """Spell a file's name as the CLI does."""
    found = file_names.exact(fields, name)
    return exact(found and file_names.spell(found) or None)


def link(url: str, value: object) -> str:
    return django_html.format_html('<a href="{}">{}</a>', url, exact(value))


def sentence(value: object) -> str:
    """Make a sentence of what the API says."""
    said = plain(value)
    return said[:1].upper() + said[1:].removesuffix('.') + '.'


def _element(value: str) -> str:
    # In <bdi>, right-to-left letters do not reorder what is around them.
    return safestring.mark_safe(
        f'<bdi class="storm-text" ng-non-bindable>{html.escape(value)}</bdi>'
    )
