"""What the samples say: medians, and the verdict against the targets."""

from collections.abc import Sequence
import dataclasses
import statistics

from benchmarks import measure

MIN_ROUNDS = 9
MIN_SHARE_OF_HAPROXY = 0.9
MAX_PSS_MIB = 64


@dataclasses.dataclass(frozen=True)
class Check:
    target: str
    measured: float
    met: bool


@dataclasses.dataclass(frozen=True)
class Results:
    paths: Sequence[str]
    loads: Sequence[str]
    samples: Sequence[measure.Sample]

    def values(self, field: str, path: str, load: str) -> list[float]:
        """One figure for each round, in the order of the rounds."""
        return [
            getattr(sample, field)
            for sample in self.samples
            if (sample.path, sample.load) == (path, load)
        ]

    def median(self, field: str, path: str, load: str) -> float:
        return statistics.median(self.values(field, path, load))

    def ratios(self, path: str, baseline: str, load: str) -> list[float]:
        """IOPS as a share of the baseline's in the same round."""
        ours = self.values('iops', path, load)
        theirs = self.values('iops', baseline, load)
        return [a / b for a, b in zip(ours, theirs, strict=True)]

    def checks(self) -> list[Check]:
        """The targets that the chosen paths and loads allow judging."""
        if 'relay' not in self.paths:
            return []
        checks = []
        for load in self.loads if 'haproxy' in self.paths else ():
            share = statistics.median(self.ratios('relay', 'haproxy', load))
            target = f'{load} relay / haproxy >= {MIN_SHARE_OF_HAPROXY}'
            checks.append(Check(target, share, share >= MIN_SHARE_OF_HAPROXY))
        for load in self.loads if 'qemu' in self.paths else ():
            share = statistics.median(self.ratios('relay', 'qemu', load))
            checks.append(Check(f'{load} relay / qemu > 1', share, share > 1))
        pss = max(s.pss_mib for s in self.samples if s.path == 'relay')
        target = f'relay peak PSS <= {MAX_PSS_MIB} MiB'
        return [*checks, Check(target, pss, pss <= MAX_PSS_MIB)]
