"""A volume's recent I/O."""

from storm.api.schemas import bindings
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field
from storm.rpc import box

_SAMPLE = parts.named(
    'Sample',
    parts.record(
        time=field(parts.TIME, "When it ended, by the API's clock."),
        seconds=field(parts.REAL, 'How long it covers.'),
        read_iops=field(parts.REAL, 'Reads that succeeded, each second.'),
        write_iops=field(parts.REAL, 'Likewise for writes.'),
        read_bytes_per_second=field(parts.REAL, 'What those reads carried.'),
        write_bytes_per_second=field(parts.REAL, 'Likewise for writes.'),
        read_latency_ms=field(
            parts.REAL,
            'The mean time that a read spent in the chain and the storage. '
            'Null if there was none, or if it was not measured.',
            null=True,
        ),
        write_latency_ms=field(parts.REAL, 'Likewise for writes.', null=True),
        errors=field(parts.INTEGER, 'How many requests failed.'),
    ),
)
STATISTICS = parts.named(
    'Statistics',
    parts.record(
        binding_id=field(parts.UUID, 'Whose they are.'),
        interval=field(parts.INTEGER, 'The usual seconds between samples.'),
        samples=field(
            {**parts.list_of(_SAMPLE), 'maxItems': box.MAX_SAMPLES},
            'Oldest first. A time in which no relay served the volume has '
            'none, and an idle time has zeros.',
        ),
        reason=field(
            parts.STRING, 'Why there can be no samples, if so.', null=True
        ),
    ),
)

SHOW = Operation(
    bindings.GROUP,
    'showStatistics',
    "Get the last hour of a volume's IOPS, throughput and latency",
    "They are fetched from the chain's first box, so the answer is `503` if "
    'that box or every conductor is away, or if the API process is already '
    'fetching four for the project, or 16 in all.',
    query=parts.form(
        since=field(
            parts.MOMENT,
            'Only the samples that lie mostly after this. To follow them, '
            'give the `time` of the last one.',
        ),
    ),
    answers=operation.ok(statistics=STATISTICS),
)
