"""What the benchmarks of insights share.

A *case* is a job on a kind of disk, and a *way* is a stack to run it behind.
The times of their runs are in the extras, as ``CASE: WAY seconds``.
"""

from collections.abc import Sequence
import statistics

from matplotlib import axes

from benchmarks import results
import harness
from harness import emulated

#: Whether each is delayed.
DISKS = {'simulated': True, 'undelayed': False}


def wait_for_tap(guest: emulated.Guest, relay: harness.Relay) -> None:
    def is_connected() -> bool:
        guest.run(':')  # It connects only while the guest is busy.
        return bool(relay.control('status')['insight']['tap_connected'])

    harness.wait_for(is_connected, 'the tap connects')


def speedups(
    found: results.Results, case: str, baseline: str, way: str
) -> list[float]:
    """Tell how many times as fast as the baseline it was, in each round."""
    theirs, ours = (
        found.extras[f'{case}: {each} seconds'] for each in (baseline, way)
    )
    return [a / b for a, b in zip(theirs, ours, strict=True)]


def bars(
    panel: axes.Axes, found: results.Results, case: str, ways: Sequence[str]
) -> None:
    """Draw each way's median and its runs. The first is the baseline."""
    for way in ways:
        seconds = found.extras[f'{case}: {way} seconds']
        colour = 'silver' if way == ways[0] else 'tab:blue'
        panel.bar(way, statistics.median(seconds), color=colour)
        panel.plot([way] * len(seconds), seconds, 'k.', markersize=3)
