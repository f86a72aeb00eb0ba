"""A tenant's standing order to have events posted to a URL."""

import base64
from collections.abc import Mapping
import dataclasses
import datetime
import secrets
from typing import Any

from storm.model.resources import Record

SECRET_PREFIX = 'whsec_'


def new_secret() -> str:
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Webhook(Record):
    name: str
    #: Some receivers put a token in it, so it is never logged.
    url: str = dataclasses.field(repr=False)
    secret: str = dataclasses.field(default_factory=new_secret, repr=False)
    #: Named and written as in the query of a list of events.
    filters: Mapping[str, str] = dataclasses.field(default_factory=dict)
    #: The events stored up to this time are delivered, pending or missed.
    taken_until: datetime.datetime
    #: The body that is sent until the receiver takes it.
    pending: Mapping[str, Any] | None = None
    #: Events that were dropped before they were taken, and not yet told of.
    missed: int = 0
    #: How many attempts in a row have failed, and why the last one did.
    failures: int = 0
    status_reason: str | None = None
    next_attempt_at: datetime.datetime | None = None
    delivered_at: datetime.datetime | None = None
    #: Set during an attempt, so that no other conductor makes one.
    leased_until: datetime.datetime | None = None
