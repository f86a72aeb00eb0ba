"""Bringing what a monitor says of an incident into the database.

An incident is state, which the box shows for as long as it lasts and which is
stored under the monitor's id for it. So none is lost, and none stored twice.
"""

from collections.abc import Iterator
import datetime

from storm import model
from storm.conductor import steps
from storm.conductor.wanted import monitors
from storm.conductor.world import World
from storm.model.incident import MOST_FILES
from storm.model.incident import box_time
from storm.rpc import box

#: A box's times are brought to the conductor's clock anew with each reply.
JITTER = datetime.timedelta(milliseconds=250)


def plan(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    """List what must not wait for the boxes' next orders."""
    status = monitors.status(world, binding)
    if status and status.incident and _is_news(world, binding, status):
        yield steps.RecordIncident(status.incident, binding.id, status)
    for incident in world.incidents_of(binding):
        if _hold_is_over(world, incident, status):
            yield steps.EndHold(incident.id)
        if not incident.standing:
            # The monitor is about to forget them.
            yield from _fetch(world, binding, incident)


def follow_up(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    for incident in world.incidents_of(binding):
        if incident.standing:
            yield from _fetch(world, binding, incident)


def _is_news(
    world: World, binding: model.Binding, status: box.MonitorStatus
) -> bool:
    for incident in world.incidents_of(binding):
        if incident.id == status.incident:
            started = box_time(status.started_ms) or incident.started_at
            return (
                status.held != incident.held
                or status.damaged > incident.damaged
                or started < incident.started_at - JITTER
            )
    return True


def _hold_is_over(
    world: World, incident: model.Incident, status: box.MonitorStatus | None
) -> bool:
    """Tell whether a monitor that does not show the incident is in the right.

    One that has merely lost it is not, and the hold stays wanted.
    """
    if not incident.held or incident.holds:
        return False
    if status:
        return status.incident != incident.id
    return bool(world.line) and monitors.runner(world) is None


def _fetch(
    world: World, binding: model.Binding, incident: model.Incident
) -> Iterator[steps.Step]:
    node, status = monitors.runner(world), monitors.status(world, binding)
    if not (node and status and status.incident == incident.id):
        return
    source = f'{node.id}/{status.epoch}'
    offset = incident.fetched if source == incident.source else 0
    if offset < min(status.damaged, MOST_FILES):
        yield steps.FetchFiles(
            incident.id, binding.id, node.id, source, offset
        )
