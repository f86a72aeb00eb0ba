"""The calls with which a conductor reads and changes a store's versions."""

from collections.abc import Callable
import dataclasses

from storm.agent.middlebox import control
from storm.agent.middlebox import dispersal
from storm.agent.middlebox import exports
from storm.agent.middlebox import leakage
from storm.agent.middlebox import stores
from storm.rpc import box


class Stores:
    """Each call names a volume that has a store, or is a clone in one."""

    def __init__(
        self,
        shared: exports.Exports,
        surveyor: Callable[[str], leakage.Surveyor],
    ) -> None:
        self._shared, self._surveyor = shared, surveyor

    def versions(self, binding_id: str) -> box.Versions:
        return self._shared.tree(self._volume(binding_id)).all()

    def take_snapshot(
        self, binding_id: str, name: str, of: str | None
    ) -> box.Version:
        box.check_names(name, of, pattern=box.VERSION_PATTERN)
        volume = self._volume(binding_id)
        made = self._shared.tree(volume).snapshot(name, of or _version(volume))
        self._shared.refresh(volume.first_id)
        return made

    def delete_version(self, binding_id: str, name: str) -> None:
        box.check_names(name, pattern=box.VERSION_PATTERN)
        volume = self._volume(binding_id)
        if self._shared.volume(name):
            raise control.Declined('delete', {'error': f"'{name}' is in use"})
        self._shared.tree(volume).ask('delete', name)
        self._shared.refresh(volume.first_id)

    def leakage(self, binding_id: str, caller: str) -> box.Leakage | None:
        box.check_names(caller)
        volume = self._volume(binding_id)
        first = self._volume(volume.first_id)
        why = None
        if not first.dispersal:
            why = 'the volume is not dispersed'
        elif volume.clone and stores.topmost(first) != dispersal.NAME:
            why = 'a clone under dedup has no blocks of its own to measure'
        if why and first.services:
            raise control.Declined('leakage', {'error': why})
        surveyor = self._surveyor(volume.first_id)
        found = surveyor.measure(_version(volume), caller)
        # The store's relay sees nothing of a clone's services.
        if found and volume.clone and volume.key_ref:
            return dataclasses.replace(
                found, encrypted=True, transforms=('encrypt',)
            )
        return found

    def _volume(self, binding_id: str) -> box.Volume:
        if volume := self._shared.volume(binding_id):
            return volume
        raise control.ControlError(f'{binding_id} is not served here')


def _version(volume: box.Volume) -> str:
    return volume.binding_id if volume.clone else box.FIRST_VERSION
