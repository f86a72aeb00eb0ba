"""The box that runs a chain's monitor: what it is told, and what it says."""

from storm import model
from storm.conductor.world import Node
from storm.conductor.world import World
from storm.model import monitoring
from storm.model import pipeline
from storm.rpc import box

_DECISIONS = {
    model.IncidentState.RELEASED: box.Order.RELEASE,
    model.IncidentState.DISMISSED: box.Order.DISMISS,
}


def settings(world: World) -> monitoring.Settings | None:
    """Return those of the monitor that the line runs now."""
    node = runner(world)
    return pipeline.monitor(node.record.services if node else (), world.types)


def runner(world: World) -> Node | None:
    return next((n for n in world.line if world.monitors(n.share)), None)


def status(world: World, binding: model.Binding) -> box.MonitorStatus | None:
    """Return what a volume's monitor says, under whichever orders."""
    node = runner(world)
    held = node and node.held(binding)
    return held.monitor if held else None


def orders(world: World, binding: model.Binding) -> box.Monitor:
    wanted = settings(world)
    assert wanted
    incident = world.incident_of(binding)
    order = _DECISIONS.get(incident.state) if incident else None
    holding = wanted.ransomware is monitoring.Response.HOLD
    if incident and incident.holds and holding:
        order = box.Order.HOLD
    return box.Monitor(
        rules=wanted.rules,
        incident=incident.id if incident and order else None,
        order=order,
    )
