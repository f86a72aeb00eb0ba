"""Chooses what to do next for a chain. Pure functions."""

from collections.abc import Iterator

from storm import model
from storm.conductor import steps
from storm.conductor import wanted
from storm.conductor.world import World
from storm.drivers import compute
from storm.model import FormatState
from storm.model import pipeline
from storm.rpc import box

_IF_NOT_BLANK = (
    " with --adopt, if it is already in the chain's format. Other data needs "
    '"binding import", which this release lacks'
)
#: How to add a refused volume again, by the words in which the relay refused.
_ADVICE = {
    'not blank': _IF_NOT_BLANK,
    'no LUKS header': ' without --adopt, if it is blank',
    'was cut short': ' without --adopt',
}


def plan(world: World) -> list[steps.Step]:
    """List the steps that are due, the best first.

    Any of them is safe to take without the others, so one that keeps failing
    holds up only what depends on it.
    """
    if world.chain.deleting and not world.recorded.bindings:
        return list(_teardown(world))
    due = list(_platform(world))
    # Bindings go before the agents, who then hear of many changes at once.
    for binding in world.recorded.bindings:
        due += _splices(world, binding)
        due += (_unbind if binding.deleting else _bind)(world, binding)
    legs_ready = world.steered and all(
        wanted.has_leg(world, binding)
        for binding in world.recorded.bindings
        if wanted.task(world.chain, binding)
    )
    if legs_ready:
        # The box then does its part while the gateways do theirs.
        return [*due, *_box(world), *_gateways(world)]
    return [*due, *_gateways(world), *_box(world)]


def _teardown(world: World) -> Iterator[steps.Step]:
    chain, middlebox = world.chain, world.recorded.middlebox
    if chain.gateway_host:
        yield steps.RemoveGateways(chain.id, chain.gateway_host)
    if middlebox:
        yield steps.RemoveBox(chain.id, middlebox.id)
    if not (chain.gateway_host or middlebox):
        yield steps.RemoveChain(chain.id)


def _platform(world: World) -> Iterator[steps.Step]:
    chain, middlebox = world.chain, world.recorded.middlebox
    seen = world.platform
    if middlebox is None or chain.gateway_host is None:
        yield steps.Place(chain.id)
    elif seen is None:
        return
    elif seen.network is None:
        yield steps.CreateNetwork(chain.id, chain.gateway_host)
    elif seen.port is None:
        yield steps.CreatePort(chain.id, middlebox.id)
    elif seen.server is None:
        yield steps.BootBox(chain.id, middlebox.id, seen.port)
    elif seen.server.state is compute.State.ERROR:
        yield steps.DiscardBox(chain.id, middlebox.id)
    elif seen.server.state is compute.State.STOPPED:
        yield steps.StartBox(chain.id, middlebox.id)
    else:
        facts = seen.server.id, seen.port.port.address
        if facts != (middlebox.compute_id, middlebox.address):
            yield steps.RecordBox(chain.id, middlebox.id, *facts)


def _gateways(world: World) -> Iterator[steps.Step]:
    published, gateways = world.recorded.published, wanted.gateways(world)
    host = world.chain.gateway_host
    if gateways and gateways != published:
        yield steps.Publish(world.chain.id, gateways)
    elif host and published and not (world.steered or world.box_absent):
        yield steps.Steer(world.chain.id, host, published.generation)


def _box(world: World) -> Iterator[steps.Step]:
    if world.status is None:
        return
    volumes = wanted.volumes(world)
    held = {v.binding_id: v for v in world.status.volumes if v.digest}
    digests = {volume.binding_id: volume.digest for volume in volumes}
    if digests != {name: status.digest for name, status in held.items()}:
        yield steps.LoadBox(world.chain.id, volumes)
        return
    for volume in volumes:
        if volume.key_ref and held[volume.binding_id].lacks_key:
            yield steps.SendKey(volume.binding_id, volumes)


def _splices(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    outcome = wanted.outcome(world, binding)
    if outcome:
        # Its orders have no account for a splice that is being deleted.
        revoked = outcome.state is not box.State.PENDING or outcome.lacks_key
    else:
        revoked = wanted.let_go(world, binding)
    for splice in world.splices_of(binding):
        if (splice.deleting and revoked) or wanted.overdue(splice):
            yield steps.RemoveSplice(splice.id)


def _bind(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    if binding.format_state is FormatState.REFUSED or world.status is None:
        return
    outcome = wanted.outcome(world, binding)
    state = outcome.state if outcome else None
    reason = outcome.reason if outcome else None
    if binding.connection is None or state in _UNREACHABLE:
        yield steps.Connect(binding.id)
    elif binding.format_state is FormatState.FORMATTED:
        return
    elif state is box.State.DONE or not pipeline.formats(world.chain.services):
        yield steps.RecordFormat(binding.id, FormatState.FORMATTED)
    elif binding.adopt:
        yield from _adopt(world, binding, state is box.State.REFUSED, reason)
    elif state is box.State.REFUSED:
        yield _refusal(binding, reason or 'the volume was refused')
    elif not wanted.key_fits(world.chain, binding):
        yield steps.CreateKey(binding.id)
    elif binding.format_state is FormatState.UNTOUCHED:
        yield steps.RecordFormat(binding.id, FormatState.FORMATTING)


#: The export may have moved or been lost, so it is asked for again.
_UNREACHABLE = (box.State.FAILING, box.State.STALLED)


def _adopt(
    world: World, binding: model.Binding, refused: bool, reason: str | None
) -> Iterator[steps.Step]:
    """Try the passphrase that was given, or else each kept key in turn."""
    if wanted.key_fits(world.chain, binding) and not refused:
        return
    kept = [
        key.key_ref
        for key in world.recorded.kept_keys
        if key.volume_id == binding.volume_id
    ]
    if binding.key_ref is None and not refused:
        untried = kept
        reason = 'no key was kept for it, so give its passphrase (--key-file)'
    elif binding.key_ref in kept:
        untried = kept[kept.index(binding.key_ref) + 1 :]
    else:
        untried = []
    if untried:
        yield steps.UseKeptKey(binding.id, tuple(untried))
    else:
        yield _refusal(binding, f'cannot adopt the volume: {reason}')


def _refusal(binding: model.Binding, reason: str) -> steps.Refuse:
    advice = (text for words, text in _ADVICE.items() if words in reason)
    return steps.Refuse(binding.id, reason, next(advice, ''))


def _unbind(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    if world.splices_of(binding):
        return
    if wanted.must_erase(world.chain, binding):
        yield from _erase(world, binding)
    elif binding.connection is None:
        yield steps.RemoveBinding(binding.id)
    elif _cut_off(world, binding):
        yield steps.Disconnect(binding.id)


def _erase(world: World, binding: model.Binding) -> Iterator[steps.Step]:
    outcome = wanted.outcome(world, binding)
    state = outcome.state if outcome else None
    if binding.connection is None or state in _UNREACHABLE:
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
    if wanted.has_leg(world, binding):
        return False
    return world.box_absent or (
        world.steered and wanted.let_go(world, binding)
    )
