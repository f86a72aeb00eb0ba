"""Events that were saved to a file, in any form in which StorM writes them."""

import json
import sys
from typing import Any

from osc_lib import exceptions

from storm import client
from storm import model

MAX_BYTES = 128 << 20


def read(name: str) -> list[client.Document]:
    """Read a JSON list, the API's answer, or an event on each line."""
    try:
        if name == '-':
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with open(name, 'rb') as file:
                data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError(f'it is larger than {MAX_BYTES >> 20} MiB')
        text = data.decode(json.detect_encoding(data))
        return [flat(event) for event in _events(text)]
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, 'strerror', error)
        message = f'{name}: cannot read events from it: {cause}'
        raise exceptions.CommandError(model.printable(message)) from None


def flat(event: Any) -> client.Document:
    """Put an event's details beside its other fields, as a relay does."""
    if not isinstance(event, dict):
        raise ValueError('an event is a JSON object')
    # The CLI gives the fields the headings of its table.
    fields = {name.lower(): value for name, value in event.items()}
    details = fields.get('details')
    return details | fields if isinstance(details, dict) else fields


def _events(text: str) -> list[Any]:
    decoder, events = json.JSONDecoder(), []
    end = len(text.rstrip())
    at = 0
    while at < end:
        while text[at].isspace():
            at += 1
        document, at = decoder.raw_decode(text, at)
        if isinstance(document, dict):
            document = document.get('events', [document])
        events += document if isinstance(document, list) else [document]
    return events
