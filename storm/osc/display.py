"""The API's values as a terminal may safely show them."""

import codecs
import collections
from collections.abc import Iterator
import json
import locale
import re
from typing import Any, TextIO

from storm import model
from storm.model import file_names
from storm.model import rules

#: Formats that carry any value exactly, and escape it themselves.
STRUCTURED = ('json', 'yaml')
#: A spreadsheet runs what starts so, unless an apostrophe is put before it.
_FORMULA = re.compile(r"'*\s*[-+=@\uff0d\uff0b\uff1d\uff20]")
#: Between double quotes a shell acts on these. cliff escapes only the quotes.
_SHELL = re.compile(r'[\\$`]')
#: A summary only counts the rules of a file that has more.
_RULES_NAMED = 3
#: The share of a store at which its relay first warns.
_LOW_ON_ROOM = 0.8
_UNITS = ('bytes', 'KiB', 'MiB', 'GiB', 'TiB')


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
    return model.printable(value) if isinstance(value, str) else value


def encoding_of(stream: TextIO) -> str:
    """Name the encoding in which the reader of a stream can be written to."""
    own = codecs.lookup(stream.encoding or 'ascii').name
    # In the C locale Python writes UTF-8, though the terminal may not read it.
    ascii_only = codecs.lookup(locale.getencoding()).name == 'ascii'
    return 'ascii' if ascii_only else own


def with_services(item: dict[str, Any], exact: bool) -> dict[str, Any]:
    """Show an item's services as --service takes them."""
    return item | {
        field: [_service(each, exact) for each in item[field]]
        for field in ('services', 'running_services', 'stored_through')
        if field in item
    }


def _service(document: dict[str, Any], exact: bool) -> str:
    shown = document if exact else abridged(document)
    return str(model.Service.from_dict(shown))


def abridged(service: dict[str, Any]) -> dict[str, Any]:
    """Put a summary in place of a monitor's rule file."""
    options = service.get('options', {})
    if service['name'] != 'monitor' or 'rules' not in options:
        return service
    summaries = [f'<{rules_summary(text)}>' for text in options['rules']]
    return service | {'options': options | {'rules': summaries}}


def rules_summary(text: str) -> str:
    """Say in a few words what a rule file holds."""
    try:
        parsed = rules.parse(text.encode())
    except rules.BadRules:
        return 'of a later release'
    kinds = collections.Counter(each.kind for each in parsed.filters)
    parts = [f'{number} {kind}' for kind, number in kinds.items()]
    if len(parsed.rules) > _RULES_NAMED:
        parts.append(f'{len(parsed.rules)} rules')
    else:
        parts += [f'rule {rule.name}' for rule in parsed.rules]
    return '; '.join(parts) or 'empty'


def with_store(binding: dict[str, Any], exact: bool) -> dict[str, Any]:
    """Show a binding's store as a few lines of words."""
    if exact or not binding.get('store'):
        return binding
    return binding | {'store': list(_store(binding['store']))}


def _store(store: dict[str, Any]) -> Iterator[str]:
    services = ' over '.join(store['services'])
    yield ': '.join(filter(None, (services, store['health'], store['reason'])))
    used, capacity = store['bytes_used'], store['bytes_capacity']
    if capacity:
        yield (
            f'{size(used)} of {size(capacity)} used ({100 * used // capacity}'
            f'%), {size(max(capacity - used, 0))} free'
        )
        if used >= _LOW_ON_ROOM * capacity:
            yield 'for room: fstrim, delete snapshots, or extend the volume'
    saved, held = store['bytes_saved'], store['bytes_mapped']
    if saved is not None:
        share = f' ({100 * saved // held}%)' if held else ''
        yield f'{size(saved)} saved{share}, of {size(held)} held'
    if store['shared_backend']:
        yield store['shared_backend']


def unit(length: int) -> tuple[int, str]:
    """Give the bytes and the name of the unit that suits a length."""
    power = min(max(length.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return 1024**power, _UNITS[power]


def size(length: int) -> str:
    each, name = unit(length)
    return f'{length / each:.4g} {name}'


def count(number: int, noun: str) -> str:
    return f'{number:,} {noun}{"s" * (number != 1)}'


def volume(name: str | None, volume_id: str) -> str:
    return f'volume {name!r} ({volume_id})' if name else f'volume {volume_id}'


def chain(item: dict[str, Any]) -> str:
    return f'chain {item["name"]!r}'


def bound(binding: dict[str, Any]) -> str:
    """Name a binding in a message, by its volume."""
    return f'volume {binding["volume_name"] or binding["volume_id"]!r}'


def snapshot(item: dict[str, Any]) -> str:
    name = item.get('name')
    return f'snapshot {name!r}' if name else f'snapshot {item["id"]}'


def heading(field: str) -> str:
    words = field.split('_')
    return ' '.join('ID' if word == 'id' else word.title() for word in words)
