"""What a relay's ``insight`` and ``cache`` have counted."""

from storm.agent.middlebox import caches
from storm.agent.middlebox import control
from storm.agent.middlebox import monitor
from storm.rpc import box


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
