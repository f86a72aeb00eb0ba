"""What a box may say. Every text, number and list has a bound."""

from typing import Any

from storm.rpc import box
from storm.rpc import box_clock

MAX_EVENTS = 8192
#: In one page of an incident.
MAX_FILES = 4096
#: In one page of differences.
MAX_RANGES = 4096


def _object(
    optional: dict[str, Any] | None = None, /, **properties: Any
) -> dict[str, Any]:
    return {
        'type': 'object',
        'properties': properties | (optional or {}),
        'required': list(properties),
    }


def _text(length: int, *other_types: str) -> dict[str, Any]:
    return {'type': ['string', *other_types], 'maxLength': length}


def _array(items: dict[str, Any], length: int) -> dict[str, Any]:
    return {'type': 'array', 'maxItems': length, 'items': items}


_NUMBER = {'type': 'integer', 'minimum': 0, 'maximum': 1 << 62}
_DIGEST = {**_text(64), 'pattern': r'^[0-9a-f]+\Z'}
_FLAG = {'type': 'boolean'}
_REASON = _text(box.MAX_REASON_LENGTH, 'null')
_UUID = {
    **_text(36),
    'pattern': r'^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\Z',
}
_TIME = {**_NUMBER, 'maximum': box_clock.LATEST}
_COUNT = {**_NUMBER, 'maximum': (1 << 31) - 1}
_BIT = {'enum': [0, 1]}
_PATH = _text(64 << 10)
_HEX = {**_PATH, 'pattern': r'^([0-9a-f]{2})*\Z'}
_MONITOR = _object(
    epoch=_NUMBER,
    coverage={'enum': list(box.Coverage)},
    coverage_reason=_REASON,
    suspect_ms=_TIME,
    incident={**_UUID, 'type': ['string', 'null']},
    started_ms=_TIME,
    damaged=_COUNT,
    held=_FLAG,
    error=_REASON,
)
_NAME = {'type': 'string', 'pattern': box.NAME_PATTERN}
# The record may know of members that the orders lack.
_MAX_LISTED = 2 * box.MAX_MEMBERS + box.MAX_RETIRED
_COPY = _object(
    name=_NAME,
    state={'enum': list(box.CopyState)},
    reason=_REASON,
    partial=_FLAG,
    connected=_FLAG,
    size=_NUMBER,
    bytes_left=_NUMBER,
    bytes_total=_NUMBER,
    bytes_repaired=_NUMBER,
)
_WITNESS = _object(
    name=_NAME, state={'enum': list(box.WitnessState)}, reason=_REASON
)
_VERIFICATION = _object(
    {'lost_blocks': _NUMBER},
    id=_NAME,
    state={'enum': list(box.VerifyState)},
    reason=_REASON,
    bytes_done=_NUMBER,
    bytes_total=_NUMBER,
    differences=_COUNT,
)
_HEALTH = {'health': {'enum': list(box.Health)}, 'reason': _REASON}
_ERRANDS = {
    'verification': {**_VERIFICATION, 'type': ['object', 'null']},
    'verify_error': _REASON,
    'rebuild_answered': {**_NAME, 'type': ['string', 'null']},
    'rebuild_error': _REASON,
}
_REPLICATION = _object(
    **_HEALTH,
    **_ERRANDS,
    copies=_array(_COPY, _MAX_LISTED),
    witnesses=_array(_WITNESS, _MAX_LISTED),
)
_PARITY = {**_NUMBER, 'maximum': 4}
_BLOCK_SIZE = {'enum': [4096, 8192]}
_MEMBER = _object(
    name=_text(255),
    state={'enum': list(box.CopyState)},
    reason=_REASON,
    retiring=_FLAG,
    connected=_FLAG,
    size=_NUMBER,
    damaged_blocks=_NUMBER,
)
_DISPERSAL = _object(
    **_HEALTH,
    **_ERRANDS,
    parity=_PARITY,
    block_size=_BLOCK_SIZE,
    bytes_to_move=_NUMBER,
    members=_array(_MEMBER, box.MAX_LISTED_MEMBERS),
)
_VERSION_NAME = {'type': 'string', 'pattern': box.VERSION_PATTERN}
_STORE = _object(
    **_HEALTH,
    services={
        **_array({'enum': list(box.STORE_SERVICES)}, 2),
        'minItems': 1,
        'uniqueItems': True,
    },
    full=_FLAG,
    bytes_capacity=_NUMBER,
    bytes_used=_NUMBER,
    bytes_mapped=_NUMBER,
    bytes_saved=_NUMBER,
    revision=_NUMBER,
    version_count={**_NUMBER, 'maximum': box.MAX_VERSIONS},
    generation=_COUNT,
    exports=_array(_UUID, box.MAX_CLONES),
)
STATUS = _object(
    {
        'revision': _NUMBER,
        'now_ms': _TIME,
        'forwarding': _FLAG,
        'descriptions': _array(
            _object(
                path=_text(4096),
                declaration={'type': ['object', 'null']},
                error=_REASON,
            ),
            box.MAX_DESCRIPTIONS,
        ),
        'verdict': {
            **_object(digest=_DIGEST, error=_REASON),
            'type': ['object', 'null'],
        },
    },
    generation=_NUMBER,
    volumes=_array(
        _object(
            {
                'rescanned': _NUMBER,
                'keys_settled': _FLAG,
                'key_error': _REASON,
                'header_digest': {**_DIGEST, 'type': ['string', 'null']},
                'phase': {'enum': [*box.Phase, None]},
                'bytes_done': _NUMBER,
                'bytes_total': _NUMBER,
                'checkpoint': _NUMBER,
                'crashing': _REASON,
                'monitor': {**_MONITOR, 'type': ['object', 'null']},
                'silence': _REASON,
                'replication': {**_REPLICATION, 'type': ['object', 'null']},
                'dispersal': {**_DISPERSAL, 'type': ['object', 'null']},
                'store': {**_STORE, 'type': ['object', 'null']},
                'doubt': {'enum': [*box.Doubt, None]},
                'unreached': _array(_NAME, 2 * box.MAX_MEMBERS),
                'has_log': _FLAG,
                'log_error': _REASON,
            },
            binding_id=_text(36),
            digest=_text(64, 'null'),
            state={'enum': list(box.State)},
            reason=_REASON,
            lacks_key=_FLAG,
            size={**_NUMBER, 'type': ['integer', 'null']},
        ),
        # Those that are stopping come on top of those that are wanted.
        2 * box.MAX_VOLUMES,
    ),
)
# A schema is too slow for the events of a busy monitor: see box_replies.
_EVENTS = {'type': 'array', 'maxItems': MAX_EVENTS}
NEWS = _object(
    {'ahead': _EVENTS},
    status_tag=_text(64),
    batch=_text(64, 'null'),
    events=_EVENTS,
)
EVIDENCE = _object(
    signal=_text(64), files=_COUNT, message=_text(box.MAX_REASON_LENGTH)
)
FILE = _object(
    {'path_hex': _HEX, 'new_path': _PATH, 'new_path_hex': _HEX},
    path=_PATH,
    filesystem=_text(box.MAX_REASON_LENGTH),
    how=_text(64),
    time_ms=_TIME,
    held=_BIT,
)
INCIDENT = _object(
    {'evidence': _array(EVIDENCE, 32), 'files': _array(FILE, MAX_FILES)},
    incident=_UUID,
    now_ms=_TIME,
    started_ms=_TIME,
    opened_ms=_TIME,
    held=_BIT,
    damaged=_COUNT,
    listed=_COUNT,
    next=_COUNT,
)
_RANGE = _object(
    offset=_NUMBER, length=_NUMBER, copies=_text(box.MAX_REASON_LENGTH)
)
DIFFERENCES = _object(ranges=_array(_RANGE, MAX_RANGES), next=_NUMBER)
HEADER = _object(
    digest=_DIGEST,
    size=_NUMBER,
    extents=_array(
        _object(offset=_NUMBER, data={'type': 'string'}),
        box.MAX_HEADER_EXTENTS,
    ),
)
LOG = _object(
    lines=_array(
        _object(
            time={
                'type': 'string',
                'pattern': r'(?a)^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z\Z',
            },
            binding_id={**_text(36, 'null'), 'pattern': r'^[0-9a-f-]+\Z'},
            text=_text(box.MAX_LOG_LINE_BYTES),
        ),
        box.MAX_LOG_LINES,
    )
)
SAMPLE = _object(
    age_ms={**_NUMBER, 'maximum': box.HISTORY_SECONDS * 1000},
    length_ms={**_COUNT, 'minimum': 1},
    reads=_NUMBER,
    writes=_NUMBER,
    read_bytes=_NUMBER,
    written_bytes=_NUMBER,
    errors=_NUMBER,
    read_us=_NUMBER,
    write_us=_NUMBER,
)
SAMPLES = _object(samples=_array(SAMPLE, box.MAX_SAMPLES))
_VERSION = _object(
    name=_VERSION_NAME,
    kind={'enum': list(box.VersionKind)},
    parent={**_VERSION_NAME, 'type': ['string', 'null']},
    origin={**_VERSION_NAME, 'type': ['string', 'null']},
    time_ms=_TIME,
    size=_NUMBER,
    generation=_COUNT,
)
SNAPSHOT = _object(version=_VERSION, now_ms=_TIME)
VERSIONS = _object(
    revision=_NUMBER, versions=_array(_VERSION, box.MAX_VERSIONS), now_ms=_TIME
)
#: A store that a relay was given by hand may have this many members.
_WIDEST = 128
_WIDTH = {**_NUMBER, 'minimum': 1, 'maximum': _WIDEST}
_SHARE = {**_NUMBER, 'maximum': 10**9}
_SHARE_IF_KNOWN = {**_SHARE, 'type': ['integer', 'null']}
LEAK = _object(
    captured=_WIDTH,
    blocks_ppb=_SHARE,
    worst_blocks_ppb=_SHARE,
    files_ppb=_SHARE_IF_KNOWN,
    bytes_ppb=_SHARE_IF_KNOWN,
    model_files_ppb=_SHARE_IF_KNOWN,
    model_bytes_ppb=_SHARE_IF_KNOWN,
)
SPREAD = _object(members=_WIDTH, files=_NUMBER, bytes=_NUMBER)
_LEAKAGE = _object(
    time_ms=_TIME,
    basis={'enum': list(box.Basis)},
    encrypted=_FLAG,
    transforms=_array(_text(box.MAX_REASON_LENGTH), 32),
    coverage={'enum': list(box.Coverage)},
    coverage_reason=_REASON,
    members=_WIDTH,
    parity=_PARITY,
    block_size=_BLOCK_SIZE,
    files=_NUMBER,
    bytes=_NUMBER,
    files_left_out=_NUMBER,
    rows=_array(LEAK, _WIDEST),
    spread=_array(SPREAD, _WIDEST),
)
MEASUREMENT = _object(
    leakage={**_LEAKAGE, 'type': ['object', 'null']}, now_ms=_TIME
)
_CLASS = {**_NUMBER, 'maximum': box.MAX_CLASS}
#: The relay's counts of bytes stop here, whatever a tap claims.
_TALLY = {**_NUMBER, 'maximum': (1 << 63) - 1}
_USE = dict.fromkeys(['hits', 'misses', 'held_bytes'], _NUMBER)
_TRAFFIC = _object(
    source={'enum': list(box.ClassSource)},
    coverage={'enum': [*box.Coverage, None]},
    coverage_reason=_REASON,
    classes=_array(
        _object(io_class=_CLASS, read_bytes=_NUMBER, written_bytes=_NUMBER),
        box.MAX_CLASS + 1,
    ),
    journal_bytes=_NUMBER,
    provisional_bytes=_NUMBER,
    lifetimes=_array(
        _object(
            from_ms=_TIME,
            to_ms=_TIME,
            overwritten=_TALLY,
            truncated=_TALLY,
            deleted=_TALLY,
        ),
        box.MAX_SPANS,
    ),
    live_bytes=_TALLY,
    sampling={**_NUMBER, 'minimum': 1},
)
_CACHE = _object(
    **_USE,
    policy={'enum': ['insight', 'lru']},
    size=_NUMBER,
    block_size=_BLOCK_SIZE,
    disk={'enum': list(box.DiskState)},
    disk_reason=_REASON,
    ahead_bytes=_NUMBER,
    prefetched=_NUMBER,
    prefetch_hits=_NUMBER,
    evicted=_NUMBER,
    damaged=_NUMBER,
    classes=_array(_object(**_USE, io_class=_CLASS), box.MAX_CLASS + 1),
    shares=_array(
        _object(
            **_USE,
            share={'enum': list(box.SHARES)},
            percent={**_NUMBER, 'maximum': 100},
        ),
        len(box.SHARES),
    ),
    log={'enum': list(box.LogState)},
    log_reason=_REASON,
    log_size=_NUMBER,
    log_used=_NUMBER,
)
INSIGHT = _object(
    age_ms={**_NUMBER, 'maximum': 1 << 40},
    traffic={**_TRAFFIC, 'type': ['object', 'null']},
    cache={**_CACHE, 'type': ['object', 'null']},
)
ANYTHING = _object()
ERROR = _object({'final': _FLAG}, error={'type': 'string'})
