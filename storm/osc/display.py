"""The API's values as a terminal may safely show them."""

import collections
import json
import re
from typing import Any

from storm import model
from storm.model import file_names
from storm.model import rules

#: Formats that carry any value exactly, and escape it themselves.
STRUCTURED = ('json', 'yaml')
#: A spreadsheet runs what starts so, unless an apostrophe is put before it.
_FORMULA = re.compile(r"'*\s*[-+=@]")
#: Between double quotes a shell acts on these. cliff escapes only the quotes.
_SHELL = re.compile(r'[\\$`]')
#: A summary only counts the rules of a file that has more.
_RULES_NAMED = 3


def cell(value: object, formatter: str) -> object:
    if formatter in STRUCTURED:
        return value
    shown = _flat(value, '\n' if formatter == 'table' else ' ')
    if not isinstance(shown, str):
        return shown
    if formatter == 'csv' and _FORMULA.match(shown):
        return f"'{shown}"
    return _SHELL.sub(r'\\\g<0>', shown) if formatter == 'shell' else shown


def path(item: dict[str, Any], formatter: str, field: str = 'path') -> object:
    """Give a file's name, for ``cell``, in a form that loses nothing.

    In JSON and YAML it needs the item's ``_hex`` field beside it for that.
    """
    name = file_names.exact(item, field)
    if name is None or formatter in STRUCTURED:
        return item.get(field)
    return file_names.spell(name)


def _flat(value: object, separator: str) -> object:
    if isinstance(value, list):
        return separator.join(str(_flat(item, separator)) for item in value)
    if isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False)
    return printable(value) if isinstance(value, str) else value


def printable(text: str) -> str:
    """Spell out control characters: a box or a guest may have chosen them."""
    return ''.join(
        char if char.isprintable() else ascii(char)[1:-1] for char in text
    )


def with_services(item: dict[str, Any], exact: bool) -> dict[str, Any]:
    """Show an item's services as --service takes them."""
    return item | {
        field: [_service(each, exact) for each in item[field]]
        for field in ('services', 'running_services')
        if field in item
    }


def _service(document: dict[str, Any], exact: bool) -> str:
    options = document.get('options', {})
    if document['name'] == 'monitor' and 'rules' in options and not exact:
        summaries = [f'<{rules_summary(text)}>' for text in options['rules']]
        document = document | {'options': options | {'rules': summaries}}
    return str(model.Service.from_dict(document))


def rules_summary(text: str) -> str:
    """Say in a few words what a rule file holds."""
    try:
        parsed = rules.parse(text.encode())
    except rules.BadRules:
        return 'of a later release'
    kinds = collections.Counter(each.kind for each in parsed.filters)
    parts = [f'{count} {kind}' for kind, count in kinds.items()]
    if len(parsed.rules) > _RULES_NAMED:
        parts.append(f'{len(parsed.rules)} rules')
    else:
        parts += [f'rule {rule.name}' for rule in parsed.rules]
    return '; '.join(parts) or 'empty'


def volume(name: str | None, volume_id: str) -> str:
    return f'volume {name!r} ({volume_id})' if name else f'volume {volume_id}'


def heading(field: str) -> str:
    words = field.split('_')
    return ' '.join('ID' if word == 'id' else word.title() for word in words)
