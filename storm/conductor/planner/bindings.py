"""A volume's way into a chain, and out of it."""

from collections.abc import Iterator

from storm import model
from storm.conductor import steps
from storm.conductor.planner import versions
from storm.conductor.wanted import copies
from storm.conductor.wanted import dispersal
from storm.conductor.wanted import logs
from storm.conductor.wanted import orders
from storm.conductor.wanted import paths
from storm.conductor.wanted import rollcall
from storm.conductor.wanted import tasks
from storm.conductor.world import World
from storm.model import FormatState
from storm.rpc import box

_IF_NOT_BLANK = (
    " with --adopt, if it is already in the chain's format. To bring other "
    'data in, remove the volume and use "openstack storm binding import"'
)
#: How to add a refused volume again, by the words in which the relay refused.
_ADVICE = {
    'not blank': _IF_NOT_BLANK,
    'no LUKS header': ' without --adopt, if it is blank',
    'was cut short': ' without --adopt',
}


def plan(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    yield from _splices(world, binding)
    leaving = binding.deleting or binding.reopening
    if leaving and copies.uncounted(world, binding):
        return
    if logs.must_drain(world, binding):
        outcome = orders.outcome(world, binding)
        if binding.connection is None or orders.unreachable(outcome):
            yield steps.Connect(binding.id)
    elif binding.deleting:
        if not world.in_doubt(binding):
            yield from _unbind(world, binding)
    elif binding.reopening:
        yield from _reopen(world, binding)
    elif not tasks.half_filled(world, binding):
        yield from _bind(world, binding)


def _splices(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    for splice in world.splices_of(binding):
        if splice.deleting and (
            tasks.overdue(splice) or _shut(world, binding)
        ):
            yield steps.RemoveSplice(splice.id)


def _shut(world: World, binding: model.Binding) -> bool:
    """Tell whether the hosts being detached have lost their way in."""
    if world.passthrough:
        return paths.in_force(world)
    return orders.moved_on(world, binding)


def _bind(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    if binding.format_state is FormatState.REFUSED or not world.answering:
        return
    if binding.is_clone:
        yield from versions.bind_clone(world, binding)
        return
    outcome = orders.outcome(world, binding)
    state = outcome.state if outcome else None
    reason = outcome.reason if outcome else None
    if binding.connection is None or orders.unreachable(outcome):
        yield steps.Connect(binding.id)
    elif binding.format_state is FormatState.FORMATTED:
        return
    elif copies.suspended(world, binding):
        return
    elif state is box.State.DONE or not tasks.shapes_data(world):
        yield steps.RecordFormat(binding.id, FormatState.FORMATTED)
    elif binding.adopt:
        yield from _adopt(world, binding, state is box.State.REFUSED, reason)
    elif state is box.State.REFUSED:
        yield _refusal(binding, reason or 'the volume was refused')
    elif not tasks.key_fits(world, binding):
        yield steps.CreateKey(binding.id)
    elif binding.format_state is FormatState.UNTOUCHED:
        if dispersal.assembled(world, binding):
            yield steps.RecordFormat(binding.id, FormatState.FORMATTING)


def _adopt(
    world: World, binding: model.Binding, refused: bool, reason: str | None
) -> Iterator[steps.Step]:
    """Try the passphrase that was given, or else each kept key in turn."""
    if tasks.key_fits(world, binding) and not refused:
        return
    kept = world.recorded.candidates.get(binding.id, ())
    if binding.key_ref is None and not refused:
        untried = kept
        reason = 'no key was kept for it, so give its passphrase (--key-file)'
    elif binding.key_ref in kept:
        untried = kept[kept.index(binding.key_ref) + 1 :]
    else:
        untried = ()
    if untried:
        yield steps.UseKeptKey(binding.id, untried)
    else:
        yield _refusal(binding, f'cannot adopt the volume: {reason}')


def _refusal(binding: model.Binding, reason: str) -> steps.Refuse:
    advice = (text for words, text in _ADVICE.items() if words in reason)
    return steps.Refuse(binding.id, reason, next(advice, ''))


def _reopen(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    busy = world.splices_of(binding) or copies.by_records(world, binding)
    if not busy and _cut_off(world, binding):
        yield steps.Reopen(binding.id)


def _unbind(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    if world.splices_of(binding):
        return
    conversion = world.conversion_of(binding)
    if tasks.must_erase(world, binding):
        erase = versions.erase_clone if binding.is_clone else _erase
        if not world.order_in_doubt(binding):
            yield from erase(world, binding)
    elif world.replicas_of(binding):
        if binding.connection is None and copies.choosing(world, binding):
            yield steps.Connect(binding.id)
    elif binding.connection is not None:
        if _cut_off(world, binding):
            yield steps.Disconnect(binding.id)
    elif world.logs_of(binding) or not dispersal.disbanded(world, binding):
        return
    elif conversion is None or conversion.port is None:
        yield steps.RemoveBinding(binding.id)


def _erase(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    outcome = orders.outcome(world, binding)
    state = outcome.state if outcome else None
    lost = (
        world.replicas_of(binding) and rollcall.original(world, binding).lost
    )
    if copies.by_records(world, binding):
        # However that went, the original is next erased by itself.
        ended = outcome and outcome.state is not box.State.PENDING
        if ended or tasks.overdue(binding):
            yield steps.Distrust(binding.id)
    elif lost:
        yield steps.RecordFormat(binding.id, FormatState.ERASED)
    elif binding.connection is None or orders.unreachable(outcome):
        yield steps.Connect(binding.id)
    elif state is box.State.DONE:
        yield steps.RecordFormat(binding.id, FormatState.ERASED)
    elif (
        state is box.State.REFUSED
        and binding.format_state is FormatState.FORMATTING
    ):
        # The format never took: what is on the volume is not ours to erase.
        yield steps.RecordFormat(binding.id, FormatState.REFUSED)
    elif state is box.State.REFUSED:
        # If the export is what is wrong, the driver knows better why.
        yield steps.Connect(binding.id)


def _cut_off(world: World, binding: model.Binding) -> bool:
    """Tell whether nothing in the chain can reach the volume any more.

    The box's word is not enough: the gateway must have closed the leg.
    """
    if binding.connection is None:
        return True
    return paths.closed(world, binding) and (
        orders.let_go(world, binding) or world.recorded.published is None
    )
