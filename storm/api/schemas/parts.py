"""What the schemas are built with.

A schema is JSON Schema, with two more keywords. ``x-expected`` completes
"must be ..." in a refusal, and ``x-since`` is the microversion that brought
a field. Descriptions are Markdown, and patterns are valid in ECMA-262.
"""

from collections.abc import Iterable

from storm.api.validation import Schema

_CONTROL = r'\x00-\x1f\x7f-\x9f'
# Spelt out, because "\s" means other characters in each language.
_BLANK = r' \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000'
_VISIBLE = f'[^{_CONTROL}{_BLANK}]'
PRINTABLE = f'[^{_CONTROL}]'


def field(
    schema: Schema, description: str, since: str = '', *, null: bool = False
) -> Schema:
    """Say what a value means here, from which version, and if it is null."""
    described = {**schema, 'description': description}
    if since:
        described['x-since'] = since
    if null:
        described['type'] = [schema['type'], 'null']
        if 'enum' in schema:
            described['enum'] = [*schema['enum'], None]
        if 'x-expected' in schema:
            described['x-expected'] += ', or null'
    return described


def text(expected: str, pattern: str = '', longest: int = 255) -> Schema:
    schema = {'x-expected': expected, 'type': 'string', 'maxLength': longest}
    return {**schema, 'pattern': anchored(pattern)} if pattern else schema


def anchored(pattern: str) -> str:
    return f'^(?:{pattern})$'


def one_of(values: Iterable[str]) -> Schema:
    names = [str(value) for value in values]
    expected = f'one of {", ".join(names)}'
    return {'x-expected': expected, 'type': 'string', 'enum': names}


def number(least: int, most: int) -> Schema:
    return {
        'x-expected': f'a whole number from {least} to {most}',
        'type': 'integer',
        'minimum': least,
        'maximum': most,
    }


def list_of(items: Schema) -> Schema:
    return {'type': 'array', 'items': items}


def form(*required: str, **properties: Schema) -> Schema:
    """An object that has the fields named first, and may have the others."""
    return {
        'x-expected': 'an object',
        'type': 'object',
        'properties': properties,
        'required': list(required),
        'additionalProperties': False,
    }


def record(**properties: Schema) -> Schema:
    """An object that always has all of its fields."""
    return form(*properties, **properties)


def named(title: str, schema: Schema) -> Schema:
    """Give an object an entry of its own in the document."""
    return {**schema, 'title': title}


def body(key: str, /, *required: str, **properties: Schema) -> Schema:
    """A request's body: a form, under one key."""
    return record(**{key: form(*required, **properties)})


# What requests may hold.
NAME = text(
    '1 to 255 printable characters, with no space at either end',
    f'{_VISIBLE}(?:{PRINTABLE}*{_VISIBLE})?',
)
LABEL = text('at most 255 printable characters', f'{PRINTABLE}*')
VALUE = text('text of at most 4096 characters', longest=4096)
UUID = text('a UUID', '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}')
FLAG: Schema = {'x-expected': 'true or false', 'type': 'boolean'}
BASE64: Schema = {
    'x-expected': 'text in base64',
    'type': 'string',
    'contentEncoding': 'base64',
}
IPV4: Schema = {
    'x-expected': 'an IPv4 address',
    'type': 'string',
    'format': 'ipv4',
}
#: It is for ``validation.moment``, which takes more than RFC 3339 does.
MOMENT: Schema = {
    **text('a time, as text', f'{PRINTABLE}+'),
    'examples': ['2030-01-31T12:00:00Z'],
}

# What a query holds is always text.
SWITCH = one_of(['true', 'false'])
COUNT = text(
    'a whole number above 0, of at most 18 digits', '[1-9][0-9]{0,17}'
)

# What only answers hold.
STRING: Schema = {'type': 'string'}
INTEGER: Schema = {'type': 'integer', 'minimum': 0}
REAL: Schema = {'type': 'number', 'minimum': 0}
TIME: Schema = {'type': 'string', 'format': 'date-time'}
