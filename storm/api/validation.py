"""Untrusted JSON in; checked values, or a refusal that says why, out."""

from collections.abc import Mapping
import contextlib
import datetime
import json
import textwrap
from typing import Any

import jsonschema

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
    validator = jsonschema.Draft202012Validator(
        schema, format_checker=jsonschema.FormatChecker()
    )
    # The first, not the best: finding every fault in a large body is slow.
    for error in validator.iter_errors(document):
        place = '.'.join(map(str, error.absolute_path)) or subject
        fault = f'{place}: {_describe(error)}'
        raise errors.Invalid(textwrap.shorten(fault[:1000], 300))


def moment(text: str | None) -> datetime.datetime | None:
    """Read a time, which must name its zone."""
    if text is None:
        return None
    with contextlib.suppress(ValueError, OverflowError):
        if (time := datetime.datetime.fromisoformat(text)).tzinfo:
            return time.astimezone(datetime.UTC)
    raise errors.Invalid('a time must look like 2030-01-31T12:00:00Z')


def _describe(error: Any) -> str:
    """Say what is wrong without quoting the value, which may be a key."""
    if error.validator in ('required', 'additionalProperties'):
        return str(error.message)
    if error.validator == 'enum':
        return f'must be one of {", ".join(error.validator_value)}'
    return f'must be {error.schema["description"]}'


def _check_text_and_depth(value: Any, levels: int) -> None:
    if isinstance(value, str):
        value.encode()  # JSON can spell half of a surrogate pair.
    elif isinstance(value, dict | list):
        if not levels:
            raise errors.Invalid(_TOO_DEEP)
        items = [*value, *value.values()] if isinstance(value, dict) else value
        for item in items:
            _check_text_and_depth(item, levels - 1)
