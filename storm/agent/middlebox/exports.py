"""How clones' relays reach their versions, through the relay with the store.

A clone's supervisor holds an export for as long as its relay may run, so that
the relay can still flush as it stops. Whoever sees that the store's relay has
other exports than are held sends it the whole list.
"""

from collections.abc import Callable
import contextlib
import pathlib
import re
import threading
from typing import Any

from storm.agent.middlebox import control
from storm.agent.middlebox import relay
from storm.agent.middlebox import stores
from storm.agent.middlebox import versions
from storm.rpc import box

#: The tasks for which a clone has a relay.
RELAYED = box.Task.SERVE, box.Task.CHECK, box.Task.COPY
NOT_SERVED = 'the volume that has its store is not being served'

_MAX_SECRET_BYTES = 255
_MAX_LUN = 16383
_URL = re.compile(
    rf'iscsi://(?P<user>[\w.:-]{{1,255}})@{re.escape(box.EXPORT_HOST)}'
    r':(?P<port>[1-9]\d{0,4})/(?P<target>[!-~]{1,223})/(?P<lun>\d{1,5})\Z',
    re.ASCII,
)

Export = dict[str, Any]


def _export(volume: box.Volume) -> Export:
    """Check it well: a relay would refuse all exports over one bad one."""
    parts, secret = _URL.match(volume.url), volume.backend_secret or ''
    if not (
        parts
        and int(parts['port']) < 1 << 16
        and int(parts['lun']) <= _MAX_LUN
        and secret.isprintable()
        and 0 < len(secret.encode()) <= _MAX_SECRET_BYTES
    ):
        raise ValueError(
            f'a clone needs a URL with a user and a port on {box.EXPORT_HOST}'
            ', and a secret'
        )
    return {
        'version': volume.binding_id,
        'listen': f'{box.EXPORT_HOST}:{parts["port"]}',
        'target': parts['target'],
        'lun': int(parts['lun']),
        'accounts': [{'name': parts['user'], 'secret': secret}],
    }


class Exports:
    """Those of a whole box. Its supervisors share it."""

    def __init__(
        self, relays: pathlib.Path, refresh: Callable[[str], None]
    ) -> None:
        self._relays = relays
        #: Returns once a volume's status is newer than the call.
        self.refresh = refresh
        self._volumes: dict[str, box.Volume] = {}
        #: The binding with the store, and the export, by the clone's binding.
        self._held: dict[str, tuple[str, Export]] = {}
        self._changed = threading.Condition()
        # Keeps an older list from being sent after a newer one.
        self._sending = threading.Lock()

    def want(self, wanted: box.Wanted) -> None:
        with self._changed:
            self._volumes = {v.binding_id: v for v in wanted.volumes}
            self._changed.notify_all()

    def resume(self) -> None:
        """Hold what the last agent did, before any relay is told otherwise."""
        for volume in self._volumes.values():
            if volume.clone and volume.task in RELAYED:
                with contextlib.suppress(ValueError):
                    self.hold(volume, volume.clone)

    def volume(self, binding_id: str) -> box.Volume | None:
        return self._volumes.get(binding_id)

    def tree(self, volume: box.Volume) -> versions.Tree:
        """Give the store that a volume has, or is a clone in."""
        first = self.volume(volume.first_id)
        if not (service := first and stores.topmost(first)):
            raise control.ControlError(NOT_SERVED)
        return versions.Tree(self._relays / volume.first_id, service)

    # For a clone's supervisor

    def would_move(self, volume: box.Volume, clone: box.Clone) -> bool:
        """Tell whether these orders end an export that is held."""
        new = clone.store, _export(volume)
        return self._held.get(volume.binding_id, new) != new

    def hold(self, volume: box.Volume, clone: box.Clone) -> None:
        with self._changed:
            others = self._of(clone.store).keys() - {volume.binding_id}
            if len(others) >= box.MAX_CLONES:
                raise ValueError(
                    f'a store serves at most {box.MAX_CLONES} clones'
                )
            self._held[volume.binding_id] = clone.store, _export(volume)

    def obstacle(self, volume: box.Volume, clone: box.Clone) -> str | None:
        """Ask for an export that is held, and say why it is not there yet."""
        try:
            self._send(clone.store)
            status = control.Call(self._relays / clone.store, 'status').reply()
        except control.ControlError:
            return NOT_SERVED
        for said in status.get('exports', ()):
            if said['version'] != volume.binding_id:
                continue
            if said['state'] == 'serving':
                return None
            if said['state'] == 'failed':
                return f'its store cannot export it: {said["reason"]}'
        return NOT_SERVED

    def release(self, binding_id: str) -> None:
        with self._changed:
            held = self._held.pop(binding_id, None)
            self._changed.notify_all()
        if held:
            with contextlib.suppress(control.ControlError):
                self._send(held[0])

    # For the supervisor of a volume with a store

    def attend(self, store: str, status: control.Reply) -> None:
        """Give a serving relay the exports that it lacks."""
        states = {each['version']: each['state'] for each in status['exports']}
        wanted = dict.fromkeys(self._of(store), 'serving')
        if states != wanted and 'closing' not in states.values():
            with contextlib.suppress(control.ControlError):
                self._send(store)

    def await_leavers(self, store: str) -> None:
        """Let the clones that are stopping flush, before their store goes."""

        def stays(binding_id: str) -> bool:
            volume = self.volume(binding_id)
            return volume is not None and volume.task in RELAYED

        with self._changed:
            self._changed.wait_for(
                lambda: all(map(stays, self._of(store))), relay.DRAIN_TIMEOUT
            )

    def _of(self, store: str) -> dict[str, Export]:
        with self._changed:
            return {
                binding_id: export
                for binding_id, (holder, export) in self._held.items()
                if holder == store
            }

    def _send(self, store: str) -> None:
        """The answer may wait for stalled I/O, and a status tells as much."""
        with self._sending:
            listed = list(self._of(store).values())
            directory = self._relays / store
            control.Call(directory, 'set-exports', exports=listed).hang_up()
