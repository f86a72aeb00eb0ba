"""What the samples say: medians, and ratios within a round."""

from collections.abc import Mapping, Sequence
import dataclasses
import statistics

from benchmarks import measure


@dataclasses.dataclass(frozen=True)
class Results:
    paths: Sequence[str]
    loads: Sequence[str]
    samples: Sequence[measure.Sample]
    #: What was measured apart from the loads: each time, by its name.
    extras: Mapping[str, Sequence[float]] = dataclasses.field(
        default_factory=dict
    )

    def runs(self, path: str, load: str) -> list[measure.Sample]:
        """One for each round, in the order of the rounds."""
        return [s for s in self.samples if (s.path, s.load) == (path, load)]

    def values(self, field: str, path: str, load: str) -> list[float]:
        return [getattr(sample, field) for sample in self.runs(path, load)]

    def median(self, field: str, path: str, load: str) -> float:
        return statistics.median(self.values(field, path, load))

    def ratios(
        self, path: str, baseline: str, load: str, field: str = 'iops'
    ) -> list[float]:
        """A figure as a share of the baseline's in the same round."""
        ours = self.values(field, path, load)
        theirs = self.values(field, baseline, load)
        return [a / b for a, b in zip(ours, theirs, strict=True)]

    def share(
        self, path: str, baseline: str, load: str, field: str = 'iops'
    ) -> float:
        return statistics.median(self.ratios(path, baseline, load, field))
