"""A relay's ``insight``: its memory, and what it and ``cache`` counted."""

from storm.agent.middlebox import caches
from storm.agent.middlebox import control
from storm.agent.middlebox import memory
from storm.agent.middlebox import monitor
from storm.rpc import box

#: The views of a box have this part of its limit, and each at least so much.
MEMORY_DIVISOR = 4
LEAST_MEMORY = memory.MIB

_BRINGS_A_VIEW = {'insight', 'dedup', caches.NAME}


def _may_have_view(volume: box.Volume) -> bool:
    """A plugin may use classes, and a paused volume is to get services."""
    names = {box.service_name(each) for each in volume.services}
    return volume.task is box.Task.PAUSE or bool(
        names & _BRINGS_A_VIEW or volume.plugins
    )


def share(wanted: box.Wanted, memory_limit: int) -> int:
    """Tell how much memory the view of each relay's insight may take."""
    count = max(sum(map(_may_have_view, wanted.volumes)), 1)
    return max(memory_limit // MEMORY_DIVISOR // count, LEAST_MEMORY)


def report(
    volume: box.Volume, status: control.Reply, age_ms: int
) -> box.Insight:
    """Translate the status of a serving relay. An older one has neither."""
    traffic, cache = status.get('insight'), caches.said(volume, status)
    return box.Insight.from_dict(
        {
            'age_ms': age_ms,
            'traffic': traffic and _translated(traffic),
            'cache': cache and _translated(cache),
        }
    )


def _translated(said: control.Reply) -> control.Reply:
    reasons = (name for name in said if name.endswith('_reason'))
    rows = said.get('classes', ())
    return {
        **said,
        **{name: monitor.clipped(said[name]) for name in reasons},
        'classes': [row | {'io_class': row['class']} for row in rows],
    }
