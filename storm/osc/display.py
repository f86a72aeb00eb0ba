"""The API's values as a terminal may safely show them."""

import json
from typing import Any

from storm import model

#: Formats that carry any value exactly, and escape it themselves.
_STRUCTURED = ('json', 'yaml')


def cell(value: object, formatter: str) -> object:
    if formatter in _STRUCTURED:
        return value
    if isinstance(value, list):
        separator = '\n' if formatter == 'table' else ' '
        return separator.join(str(cell(item, formatter)) for item in value)
    if isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False)
    return printable(value) if isinstance(value, str) else value


def printable(text: str) -> str:
    """Spell out control characters: a box or a guest may have chosen them."""
    return ''.join(
        char if char.isprintable() else ascii(char)[1:-1] for char in text
    )


def with_services(item: dict[str, Any]) -> dict[str, Any]:
    """Show an item's services as --service takes them."""
    return item | {
        field: [str(model.Service.from_dict(each)) for each in item[field]]
        for field in ('services', 'running_services')
        if field in item
    }


def volume(name: str | None, volume_id: str) -> str:
    return f'volume {name!r} ({volume_id})' if name else f'volume {volume_id}'


def heading(field: str) -> str:
    words = field.split('_')
    return ' '.join('ID' if word == 'id' else word.title() for word in words)
