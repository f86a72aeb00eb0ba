"""A volume's statistics, laid out as graphs on a square of 100 by 100."""

from collections.abc import Iterator, Sequence
import dataclasses
import datetime
import math

from storm import client

#: The time axis is the shortest of these that takes in every sample.
_MINUTES = (5, 10, 15, 30, 60)
_TIME_STEPS = 5
_VALUE_STEPS = 4
_RATES = ('B/s', 'KiB/s', 'MiB/s', 'GiB/s')


@dataclasses.dataclass(frozen=True)
class Line:
    #: SVG path data, with a break wherever nothing was measured.
    shape: str
    latest: str | None
    peak: str | None


@dataclasses.dataclass(frozen=True)
class Chart:
    unit: str
    read: Line
    write: Line
    #: Each is a distance from the top, and its label.
    values: list[tuple[str, str]]
    #: Each is a distance from the left, and its time.
    times: list[tuple[str, datetime.datetime]]


class Charts:
    """``samples`` are the API's, and there is at least one."""

    def __init__(
        self, samples: Sequence[client.Document], now: datetime.datetime
    ) -> None:
        self._end = max(now, _time(samples[-1]))
        age = self._end - _time(samples[0])
        spans = [datetime.timedelta(minutes=each) for each in _MINUTES]
        self._span = next((each for each in spans if each >= age), spans[-1])
        self._samples = [
            each for each in samples if self._end - _time(each) <= self._span
        ]

    def iops(self) -> Chart:
        return self._chart('iops', 'IOPS')

    def throughput(self) -> Chart:
        peak = self._peak('bytes_per_second')
        power = min(int(math.log(max(peak, 1), 1024)), len(_RATES) - 1)
        return self._chart('bytes_per_second', _RATES[power], 1024**power)

    def latency(self) -> Chart:
        return self._chart('latency_ms', 'ms')

    def _chart(self, measure: str, unit: str, per_unit: int = 1) -> Chart:
        top = round_up(self._peak(measure) / per_unit)
        return Chart(
            unit=unit,
            read=self._line(f'read_{measure}', top, per_unit),
            write=self._line(f'write_{measure}', top, per_unit),
            values=scale(top),
            times=[
                (f'{100 * share:g}', self._end - self._span * (1 - share))
                for share in _shares(_TIME_STEPS)
            ],
        )

    def _peak(self, measure: str) -> float:
        values = (
            sample[f'{way}_{measure}'] or 0
            for sample in self._samples
            for way in ('read', 'write')
        )
        return max(values, default=0)

    def _line(self, field: str, top: float, per_unit: int) -> Line:
        steps, values = [], []
        drawn_to = None
        for sample in self._samples:
            if sample[field] is None:
                continue
            values.append(sample[field] / per_unit)
            end = _time(sample)
            length = datetime.timedelta(seconds=sample['seconds'])
            y = f'{100 * (1 - values[-1] / top):.2f}'
            if drawn_to is None or end - drawn_to > 1.5 * length:
                steps.append(f'M{self._x(end - length)} {y}')
            steps.append(f'L{self._x(end)} {y}')
            drawn_to = end
        current = values and self._samples[-1][field] is not None
        return Line(
            shape=''.join(steps),
            latest=_figure(values[-1]) if current else None,
            peak=_figure(max(values)) if values else None,
        )

    def _x(self, moment: datetime.datetime) -> str:
        return f'{max(100 * (1 - (self._end - moment) / self._span), 0):.2f}'


def _time(sample: client.Document) -> datetime.datetime:
    return datetime.datetime.fromisoformat(sample['time'])


def _shares(steps: int) -> Iterator[float]:
    return (step / steps for step in range(steps + 1))


def scale(top: float) -> list[tuple[str, str]]:
    """Give the marks of an axis of values, for ``storm/_values.html``."""
    return [
        (f'{100 * (1 - share):g}', f'{top * share:,g}')
        for share in _shares(_VALUE_STEPS)
    ]


def round_up(value: float) -> float:
    """Give a top for the axis whose quarters are round numbers."""
    if value <= 0:
        return 1
    decade = 10.0 ** math.floor(math.log10(value))
    return next(
        n * decade for n in (1, 2, 4, 6, 8, 10, 20) if n * decade >= value
    )


def _figure(value: float) -> str:
    return f'{value:,.0f}' if value >= 100 else f'{round(value, 3):.3g}'
