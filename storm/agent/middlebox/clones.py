"""What a clone's supervisor does in the relay of another volume."""

from collections.abc import Callable
import time

from storm.agent.middlebox import control
from storm.agent.middlebox import exports
from storm.agent.middlebox import runner
from storm.rpc import box

#: The store's relay may be starting, or an export closing, for this long
#: before that counts as a failure.
PATIENCE_SECONDS = 10.0
POLL_SECONDS = 0.1


def await_export(
    relays: runner.Runner,
    shared: exports.Exports,
    volume: box.Volume,
    clone: box.Clone,
) -> None:
    """Return once a relay that was started now would find its back end."""
    try:
        if shared.would_move(volume, clone):
            relays.finish()
        shared.hold(volume, clone)
    except ValueError as error:
        raise runner.Failed(str(error), refused=True) from None
    # One that runs waits by itself, with its initiators' requests.
    if not relays.running(volume):
        _overcome(relays, lambda: shared.obstacle(volume, clone))


def change_version(
    relays: runner.Runner,
    shared: exports.Exports,
    volume: box.Volume,
    clone: box.Clone,
) -> None:
    """Make, roll back or delete the version. Its export has been let go."""
    name = volume.binding_id

    def obstacle() -> str | None:
        try:
            tree = shared.tree(volume)
            if order := volume.rollback:
                tree.ask('rollback', name, order.snapshot, order.generation)
            elif volume.task is box.Task.ERASE:
                tree.ask('delete', name)
            elif volume.task is box.Task.FORMAT and clone.snapshot:
                tree.clone(name, clone.snapshot)
        except control.Declined as refusal:
            raise runner.Failed(refusal.cause, refused=True) from None
        except control.Refusal as refusal:
            return refusal.cause
        except control.ControlError:
            return exports.NOT_SERVED
        return None

    _overcome(relays, obstacle)
    # So that the store's status is no older than the report of this task.
    shared.refresh(clone.store)


def _overcome(
    relays: runner.Runner, obstacle: Callable[[], str | None]
) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while why := obstacle():
        if time.monotonic() > deadline:
            raise runner.Failed(why)
        relays.pause(POLL_SECONDS)
