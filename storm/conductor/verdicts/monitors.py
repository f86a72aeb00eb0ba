"""How much a binding's monitor sees, and whether it has fallen silent."""

import dataclasses

from storm import model
from storm.conductor.verdicts.verdict import Verdict
from storm.conductor.wanted import monitors
from storm.conductor.wanted import tasks
from storm.conductor.world import Node
from storm.conductor.world import World
from storm.rpc import box

_SILENT = 'the monitor is silent: '


def with_coverage(
    world: World, binding: model.Binding, verdict: Verdict
) -> Verdict:
    """Add to a binding's verdict. With no news, the last word stands."""
    node = monitors.runner(world)
    if node is None or tasks.task(world, binding) is not box.Task.SERVE:
        return verdict.with_facts(coverage=None, coverage_reason=None)
    if cause := _silence(node, binding):
        return _silenced(binding, verdict, cause)
    status = monitors.status(world, binding)
    if status is None:
        return verdict
    reason = verdict.reason or status.error
    if status.held and not reason:
        reason = f'writes are held for incident {status.incident}'
    noted = dataclasses.replace(verdict, reason=reason)
    return noted.with_facts(
        coverage=model.Coverage(status.coverage),
        coverage_reason=status.coverage_reason,
    )


def _silence(node: Node, binding: model.Binding) -> str | None:
    if node.lost:
        return 'its middle-box does not answer'
    held = node.held(binding)
    return held.silence if held else None


def _silenced(binding: model.Binding, verdict: Verdict, cause: str) -> Verdict:
    """The stored reason is the memory of the alarm, so it sounds once."""
    if binding.coverage is None:
        # It has never spoken, and the binding's own status says why.
        return verdict
    known = (binding.coverage_reason or '').startswith(_SILENT)
    alarming = dataclasses.replace(verdict, alarm=None if known else cause)
    return alarming.with_facts(
        coverage=model.Coverage.NONE, coverage_reason=_SILENT + cause
    )
