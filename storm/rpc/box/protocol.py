"""Versions, limits and names, and what a box is told at boot."""

from collections.abc import Mapping
import dataclasses
import hashlib
import json
import re
from typing import Any, Self

#: Of the boot data and the wanted state, both of which a box stores.
VERSION = 1
#: Grows when an agent learns to do more. Those of revision 1 neither copy,
#: rescan, change keys, back up headers nor renew their certificates. Those of
#: revision 2 know no modes, pauses, plugins' traits, trials or logs. Those
#: of revision 3 run no monitor, those of revision 4 do not replicate,
#: those of revision 5 keep no statistics, those of revision 6 no stores, and
#: those of revision 7 neither cache nor classify.
REVISION = 8
AGENT_PORT = 9443

MAX_VOLUMES = 256
MAX_BODY_BYTES = 8 << 20
MAX_EVENT_BYTES = 16 << 10
#: Of a header backup: the parts in use, their number, and the whole.
MAX_HEADER_BYTES = 4 << 20
MAX_HEADER_EXTENTS = 64
MAX_HEADER_SIZE = 256 << 20
MAX_REASON_LENGTH = 500
MAX_WAIT_SECONDS = 60
#: How long a relay may take to read a header from its storage.
HEADER_SECONDS = 10
#: How long a relay may take to finish the writes in flight, for a freeze.
FREEZE_WAIT_SECONDS = 10
MAX_FREEZE_SECONDS = 600
#: Of the plugins that a box is asked to describe at once.
MAX_DESCRIPTIONS = 16
MAX_LOG_LINES = 1000
#: A longer line of a log is cut short.
MAX_LOG_LINE_BYTES = 1000
#: Of a volume's copies, the original among them, and of its witnesses.
MAX_MEMBERS = 6
#: Of the names that a volume retires at once.
MAX_RETIRED = 12
#: Of a dispersed volume's members, with those that are leaving, and of the
#: names that it retires at once.
MAX_STORE_MEMBERS = 32
#: A store may know of members that the orders lack.
MAX_LISTED_MEMBERS = 3 * MAX_STORE_MEMBERS
#: Of one store: its first volume, and the snapshots and clones.
MAX_VERSIONS = 2047
#: Of one store's clones that a box has orders for.
MAX_CLONES = 64
#: How long a relay may take to make or delete a version.
VERSION_SECONDS = 30
#: A sample of a volume's I/O covers at least this long.
SAMPLE_SECONDS = 10
MAX_SAMPLES = 360
HISTORY_SECONDS = SAMPLE_SECONDS * MAX_SAMPLES
#: The form of members' names, and of the ids of orders about them.
NAME_PATTERN = r'^[A-Za-z0-9][A-Za-z0-9._-]{0,63}\Z'


def check_names(*names: str | None, pattern: str = NAME_PATTERN) -> None:
    for name in names:
        if name is not None and not re.match(pattern, name):
            raise ValueError(
                f'{name!r} is too long, or not of letters, digits and ._-'
            )


def check_version(document: Mapping[str, Any], what: str) -> None:
    if document['version'] != VERSION:
        raise ValueError(
            f'{what} has version {document["version"]!r}, but this box agent '
            f'reads version {VERSION}'
        )


def fingerprint(fields: Mapping[str, Any]) -> str:
    text = json.dumps(fields, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


@dataclasses.dataclass(frozen=True, kw_only=True)
class BootData:
    """All that a box is told at boot."""

    box_id: str
    #: The authority's certificate, as PEM.
    authority: str
    #: The box's certificate and private key, as PEM.
    identity: str = dataclasses.field(repr=False)

    def to_bytes(self) -> bytes:
        document = {'version': VERSION, **dataclasses.asdict(self)}
        return json.dumps(document).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        document = json.loads(data)
        check_version(document, 'the boot data')
        return cls(
            box_id=document['box_id'],
            authority=document['authority'],
            identity=document['identity'],
        )
