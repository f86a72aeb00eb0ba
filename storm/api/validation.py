"""Untrusted JSON in; checked values, or a refusal that says why, out."""

from collections.abc import Callable, Iterator, Mapping
import contextlib
import datetime
import json
import re
import textwrap
from typing import Any

import jsonschema

from storm.api import microversion
from storm.model import errors

Schema = Mapping[str, Any]

MAX_DEPTH = 16

_TOO_DEEP = f'the body is nested more than {MAX_DEPTH} levels deep'


def parse(body: bytes) -> Any:
    try:
        document = json.loads(body)
        _check_text_and_depth(document, MAX_DEPTH)
    except RecursionError:
        raise errors.Invalid(_TOO_DEEP) from None
    except UnicodeError:
        raise errors.Invalid('the body is not valid Unicode') from None
    except ValueError as error:
        raise errors.Invalid(f'the body is not JSON: {error}') from None
    return document


def check(document: Any, schema: Schema, subject: str) -> None:
    """Refuse a query, or a value in a path."""
    if error := _first_error(document, schema):
        raise _refusal(error, subject)


def check_body(document: Any, schema: Schema) -> None:
    if error := _first_error(document, schema):
        raise _refusal(error, 'the body').at(*_place(error))


def as_of(schema: Schema, version: microversion.Version) -> Schema:
    """Leave out the fields that a later version has brought."""
    if 'properties' in schema:
        kept = {
            name: value
            for name, value in schema['properties'].items()
            if microversion.parse(value.get('x-since', '1.0')) <= version
        }
        schema = {**schema, 'properties': kept}
        if 'required' in schema:
            schema['required'] = [n for n in schema['required'] if n in kept]
    return rewrite_parts(schema, lambda part: as_of(part, version))


def rewrite_parts(
    schema: Schema, rewrite: Callable[[Schema], Schema]
) -> dict[str, Any]:
    """Copy a schema, with each one directly inside it rewritten."""
    copy = dict(schema)
    for keyword in 'items', 'additionalProperties':
        if isinstance(copy.get(keyword), Mapping):
            copy[keyword] = rewrite(copy[keyword])
    if 'properties' in copy:
        copy['properties'] = {
            name: rewrite(part) for name, part in copy['properties'].items()
        }
    return copy


def moment(text: str | None) -> datetime.datetime | None:
    """Read a time, which must name its zone."""
    if text is None:
        return None
    with contextlib.suppress(ValueError, OverflowError):
        if (time := datetime.datetime.fromisoformat(text)).tzinfo:
            return time.astimezone(datetime.UTC)
    raise errors.Invalid('a time must look like 2030-01-31T12:00:00Z')


def _pattern(
    validator: Any, pattern: str, value: Any, schema: Schema
) -> Iterator[jsonschema.ValidationError]:
    """Match as ECMA-262 does: Python's "$" lets a last newline through."""
    if isinstance(value, str) and not re.fullmatch(pattern, value):
        yield jsonschema.ValidationError('it does not match')


_Validator = jsonschema.validators.extend(
    jsonschema.Draft202012Validator, {'pattern': _pattern}
)


def _first_error(document: Any, schema: Schema) -> Any:
    """The first, not the best: finding every fault in a large body is slow."""
    validator = _Validator(schema, format_checker=jsonschema.FormatChecker())
    return next(validator.iter_errors(document), None)


def _refusal(error: Any, subject: str) -> errors.Invalid:
    place = '.'.join(map(str, error.absolute_path)) or subject
    fault = f'{place}: {_describe(error)}'
    return errors.Invalid(textwrap.shorten(fault[:1000], 300))


def _place(error: Any) -> list[str | int]:
    """Lead to the field that is wrong, missing or unknown."""
    names = []
    if error.validator == 'required':
        names = [n for n in error.validator_value if n not in error.instance]
    elif error.validator == 'additionalProperties':
        known = error.schema['properties']
        names = [name for name in error.instance if name not in known]
    return [*error.absolute_path, *names[:1]]


def _describe(error: Any) -> str:
    """Say what is wrong without quoting the value, which may be a key."""
    if error.validator in ('required', 'additionalProperties'):
        return str(error.message)
    return f'must be {error.schema["x-expected"]}'


def _check_text_and_depth(value: Any, levels: int) -> None:
    if isinstance(value, str):
        value.encode()  # JSON can spell half of a surrogate pair.
    elif isinstance(value, dict | list):
        if not levels:
            raise errors.Invalid(_TOO_DEEP)
        items = [*value, *value.values()] if isinstance(value, dict) else value
        for item in items:
            _check_text_and_depth(item, levels - 1)
