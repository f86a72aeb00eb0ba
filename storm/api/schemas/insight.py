"""A volume's I/O by class, its cache, and how long its data lives."""

from storm.api.schemas import bindings
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field
from storm.rpc import box

_CLASS = field(
    {**parts.INTEGER, 'maximum': box.MAX_CLASS},
    '5 is metadata; 4, 3, 2 and 1 are files under 1, 2, 5 and 10 MB; 0 is '
    'the rest; 32 is unique content. A tenant may give others.',
)
_SINCE = field(parts.TIME, 'When the relay started, and so the counts.')
_USE = {
    'hits': field(parts.INTEGER, 'Blocks that reads found in the cache.'),
    'misses': field(parts.INTEGER, 'Blocks that they did not.'),
    'hit_rate': field(
        {**parts.REAL, 'maximum': 1},
        'The share of hits. Null if nothing was read.',
        null=True,
    ),
    'held_bytes': field(parts.INTEGER, 'What the cache holds now.'),
}

_CLASS_TRAFFIC = parts.named(
    'ClassTraffic',
    parts.record(
        **{'class': _CLASS},
        read_bytes=field(parts.INTEGER, 'Whether cached or not.'),
        written_bytes=field(parts.INTEGER, 'Without what was zeroed.'),
    ),
)
_LIFETIME = parts.named(
    'Lifetime',
    parts.record(
        from_seconds=field(parts.REAL, 'The least age of the span.'),
        to_seconds=field(parts.REAL, 'The age at which the next begins.'),
        overwritten=field(parts.INTEGER, 'Bytes that ended so at this age.'),
        truncated=field(parts.INTEGER, 'Likewise.'),
        deleted=field(parts.INTEGER, 'Likewise, with what was discarded.'),
    ),
)
_IO = parts.record(
    since=_SINCE,
    source=field(
        parts.one_of([box.ClassSource.VIEW, box.ClassSource.TAP]),
        'Where the classes come from. In a chain it is `view`.',
    ),
    coverage=field(
        parts.one_of(box.Coverage),
        'How much the view can read as files. The rest has class 0.',
        null=True,
    ),
    coverage_reason=field(parts.STRING, 'Why not all.', null=True),
    classes=field(
        parts.list_of(_CLASS_TRAFFIC), 'Those with any I/O, lowest first.'
    ),
    journal_bytes=field(
        parts.INTEGER, "The part of class 5's writes that went to the journal."
    ),
    provisional_bytes=field(
        parts.INTEGER,
        'Fresh writes that no commit has given to a file. They move into '
        '`classes` when one does.',
    ),
    lifetimes=field(
        parts.list_of(_LIFETIME),
        'The spans of age in which any data has died, youngest first. They '
        'widen with age, from 0.2 seconds to years.',
    ),
    live_bytes=field(parts.INTEGER, 'What was written, and is still alive.'),
    sampling=field(
        parts.INTEGER,
        'One block in so many is timed. The figures are scaled up.',
    ),
)

_CLASS_USE = parts.named('ClassUse', parts.record(**{'class': _CLASS}, **_USE))
_SHARE_USE = parts.named(
    'ShareUse',
    parts.record(
        share=field(
            parts.one_of(box.SHARES),
            "A store's map, the blocks that a snapshot has, or the rest.",
        ),
        percent=field(parts.INTEGER, 'Its due. What is unused is lent.'),
        **_USE,
    ),
)
_LOG = parts.record(
    state=field(
        parts.one_of(s for s in box.LogState if s is not box.LogState.NONE),
        'With `clean`, all is on the volume. `paused` is for a snapshot, and '
        '`lost` says that another relay has taken the log.',
    ),
    reason=field(parts.STRING, 'Why it has failed.', null=True),
    size=field(parts.INTEGER, 'The bytes that it can hold.'),
    used_bytes=field(parts.INTEGER, 'Those that are yet to drain.'),
)
_CACHE = parts.record(
    binding_id=field(
        parts.UUID,
        "Whose cache it is. A store's clones share that of its first volume, "
        'and the figures are for them all.',
    ),
    since=_SINCE,
    policy=field(parts.one_of(['insight', 'lru']), 'What it keeps.'),
    size=field(parts.INTEGER, "The bytes of the box's disk that it may take."),
    block_size=field(parts.INTEGER, 'In bytes.'),
    disk=field(
        parts.one_of(box.DiskState),
        'How that disk does. Any trouble costs only speed.',
    ),
    disk_reason=field(parts.STRING, 'What the trouble is.', null=True),
    **_USE,
    ahead_bytes=field(
        parts.INTEGER, 'What it holds that was read ahead, and is yet unused.'
    ),
    prefetched=field(parts.INTEGER, 'Blocks that were read ahead.'),
    prefetch_hits=field(parts.INTEGER, 'Those of them that were then read.'),
    evicted=field(parts.INTEGER, 'Blocks that made room for others.'),
    damaged=field(parts.INTEGER, 'Blocks that failed their checksum.'),
    classes=field(
        parts.list_of(_CLASS_USE), 'Those read or held, lowest first.'
    ),
    shares=field(parts.list_of(_SHARE_USE), 'In the order of `shares=`.'),
    log=field(_LOG, 'Null while the cache writes through.', null=True),
)

INSIGHT = parts.named(
    'Insight',
    parts.record(
        binding_id=field(parts.UUID, 'Whose it is.'),
        io=field(_IO, 'What the service `insight` has counted.', null=True),
        io_reason=field(parts.STRING, 'Why that is null.', null=True),
        cache=field(_CACHE, 'What `cache` has.', null=True),
        cache_reason=field(parts.STRING, 'Why that is null.', null=True),
    ),
)

SHOW = Operation(
    bindings.GROUP,
    'showInsight',
    "Get a volume's I/O by class, hit rates and lifetimes",
    'They are fetched from the boxes that run `insight` and `cache`, so the '
    'answer is `503` if one of those or every conductor is away. The call '
    'counts towards the limit of `showStatistics`.',
    answers=operation.ok(insight=INSIGHT),
)
