"""A volume's samples of I/O, taken together."""

from collections.abc import Sequence

from storm.client.transport import Document

_RATES = (
    'read_iops',
    'write_iops',
    'read_bytes_per_second',
    'write_bytes_per_second',
)


def combine(samples: Sequence[Document]) -> Document:
    """Make one sample of some, as if it had been taken over all their time."""
    seconds = sum(each['seconds'] for each in samples)
    return {
        'time': samples[-1]['time'],
        'seconds': round(seconds, 3),
        **{
            name: round(
                sum(s[name] * s['seconds'] for s in samples) / seconds, 3
            )
            for name in _RATES
        },
        'read_latency_ms': _latency(samples, 'read'),
        'write_latency_ms': _latency(samples, 'write'),
        'errors': sum(each['errors'] for each in samples),
    }


def _latency(samples: Sequence[Document], kind: str) -> float | None:
    """Weigh each mean by the number of requests that it stands for."""
    pairs: list[tuple[float, float]] = [
        (mean, each[f'{kind}_iops'] * each['seconds'])
        for each in samples
        if (mean := each[f'{kind}_latency_ms']) is not None
    ]
    requests = sum(count for _, count in pairs)
    if not requests:
        return None
    return round(sum(mean * count for mean, count in pairs) / requests, 3)
