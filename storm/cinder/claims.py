"""A binding's hold on its volume, and the export that goes with it."""

import contextlib
from typing import Any

from cinder import context as cinder_context
from cinder import objects
from cinder.volume.targets import iscsi

from storm.cinder import driver
from storm.cinder import errors
from storm.cinder import link
from storm.cinder import members
from storm.cinder import patience
from storm.cinder import permits
from storm.cinder import protocol
from storm.cinder import records
from storm.cinder import stores
from storm.client import errors as client_errors

#: Cinder is filling the volume, and a relay must not open it.
BEING_WRITTEN = ('creating', 'downloading', 'restoring-backup', 'reverting')

_IDLE = ('available', 'reserved')
_NOT_MIGRATING = (None, 'success', 'error')


class Claims:
    def __init__(self, wrapper: driver.Wrapper, storm: link.Link) -> None:
        self._driver = wrapper
        self._storm = storm

    def claim(self, volume_id: str, binding_id: object) -> None:
        """Export a volume to its binding, and tell StorM where it is.

        An attach records itself in Cinder and then asks StorM, both under
        the lock. So either it finds the binding, or this finds it.
        """
        with records.locked(volume_id):
            volume = records.volume(volume_id)
            admission = self._storm.admission(volume)
            binding = admission['binding']
            if not binding or binding['id'] != binding_id:
                raise errors.Refusal('StorM has no such binding of the volume')
            if binding['project_id'] != volume.project_id:
                raise errors.Refusal("the volume is now another project's")
            if volume.status in BEING_WRITTEN:
                raise errors.Busy(f'the volume is {volume.status}')
            claim = records.Claim(binding['id'], admission['initiator_name'])
            self._take(volume, claim)
            stores.enter(volume_id, admission)
            try:
                self._storm.api.bindings.set_export(
                    claim.binding_id, **self._describe(volume, claim)
                )
            except (
                errors.Refusal,
                client_errors.Conflict,
                client_errors.NotFound,
            ):
                # After any other error, StorM may have got it all the same.
                if not admission['connected']:
                    stores.leave(volume_id, binding)
                    self._release(volume)
                raise

    def claim_member(
        self, volume_id: str, claim: records.Claim
    ) -> dict[str, Any]:
        """Export a member to its relay, and say where it is."""
        with records.locked(volume_id):
            member = records.membership(volume_id)
            if not member or member.tag != claim.binding_id:
                raise errors.Refusal('the volume is no such member')
            volume = records.volume(volume_id)
            # An earlier release may have made it.
            members.note_role(volume)
            self._take(volume, claim)
            return self._describe(volume, claim)

    def reclaim(self, volume_id: str, member: records.Membership) -> None:
        """Make a member again of a part that was left to its owner."""
        with records.locked(volume_id):
            if records.membership(volume_id) != member:
                self._check_reclaimable(records.volume(volume_id))
            members.reenrol(volume_id, member)

    def release(self, volume_id: str, binding_id: object = None) -> None:
        """End a claim, or just that binding's, once no relay has it."""
        with records.locked(volume_id):
            claim = records.claim_on(volume_id)
            if not claim or binding_id not in (None, claim.binding_id):
                return
            volume = records.volume(volume_id)
            admission = self._storm.admission(volume)
            if admission['connected']:
                raise errors.Busy('the volume is still connected to its chain')
            stores.leave(volume_id, admission['binding'])
            self._release(volume)

    def unbind(self, volume: objects.Volume) -> None:
        """Take a volume that is being deleted out of its chain.

        Its key is kept, for its backups.
        """
        try:
            binding = self._storm.admission(volume)['binding']
        except client_errors.ClientError:
            if records.claim_on(volume.id):
                raise
            return
        if binding:
            with contextlib.suppress(client_errors.NotFound):
                self._delete_binding(binding)
        # A dead middle-box or conductor does not keep a volume alive.
        self.revoke(volume.id)

    def revoke(self, volume_id: str) -> None:
        """End a claim, whether a relay has it or not."""
        with records.locked(volume_id):
            if records.claim_on(volume_id):
                self._release(records.volume(volume_id))

    def show_growth(self, volume: objects.Volume) -> None:
        """Return once the chain exports an extended volume's new size."""
        limit = patience.Patience()
        with records.locked(volume.id, limit):
            claim = records.claim_on(volume.id)
            if claim is None:
                return
            if self._owns_target and not volume.volume_attachment:
                # Cinder renews a target only if it knows of an attachment.
                fresh = records.volume(volume.id)
                self._driver.remove_claimed_export(_admin(), fresh)
                self._export(fresh, claim)
        if not records.membership(volume.id):
            self._storm.rescan(claim.binding_id, limit)

    @property
    def _owns_target(self) -> bool:
        """Whether Cinder makes the target and its secret, as for LVM."""
        helper = getattr(self._driver, 'target_driver', None)
        return isinstance(helper, iscsi.ISCSITarget)

    def _delete_binding(self, binding: dict[str, Any]) -> None:
        api, limit = self._storm.api, patience.Patience()

        def linger() -> None:
            with contextlib.suppress(
                client_errors.Timeout, client_errors.Failed
            ):
                api.bindings.wait_deleted(binding['id'], limit.left)

        for splice in self._storm.splices(binding['volume_id']):
            with contextlib.suppress(client_errors.NotFound):
                api.splices.delete(splice['id'])
        if binding['deleting']:
            # Its owner may have asked for the data to be destroyed.
            linger()
        api.bindings.delete(binding['id'], 'abandon')
        linger()

    def _check_reclaimable(self, volume: objects.Volume) -> None:
        members.refuse(volume.id)
        if records.claim_on(volume.id):
            raise errors.Refusal('the volume is in a chain')
        _check_claimable(volume)
        if self._storm.admission(volume)['conversion_id']:
            raise errors.Refusal(errors.CONVERTING)
        if records.has_snapshots(volume.id):
            raise errors.Refusal(
                'the volume has snapshots, which would be deleted with a '
                'member; delete them, or adopt the store by this volume'
            )

    def _take(self, volume: objects.Volume, claim: records.Claim) -> None:
        if records.claim_on(volume.id) != claim:
            _check_claimable(volume)
            self._release(volume)
            records.set_claim(volume.id, claim)

    def _describe(
        self, volume: objects.Volume, claim: records.Claim
    ) -> dict[str, Any]:
        """Export a volume, and give what a relay needs to reach it."""
        info = self._export(volume, claim)
        try:
            export = protocol.export(info['driver_volume_type'], info['data'])
        except ValueError as error:
            raise errors.Refusal(f'cannot chain the volume: {error}') from None
        shared = self._driver.configuration.storm_shared_targets
        return export | {'exclusive': not shared}

    def _export(self, volume: objects.Volume, claim: records.Claim) -> Any:
        connector = protocol.connector(claim.binding_id, claim.initiator)
        with permits.raw():
            changes = self._driver.create_export(_admin(), volume, connector)
            volume.update(changes or {})
            volume.save()
            return self._driver.initialize_connection(volume, connector)

    def _release(self, volume: objects.Volume) -> None:
        """End every session, and forget every secret that was handed out."""
        with permits.raw():
            if not self._owns_target:
                # With no connector, an array unmaps the volume from all.
                self._driver.terminate_connection(volume, None, force=True)
            self._driver.remove_claimed_export(_admin(), volume)
        if self._owns_target:
            volume.provider_auth = None
            volume.save()
        records.set_claim(volume.id, None)


def _check_claimable(volume: objects.Volume) -> None:
    if records.is_attached(volume.id):
        raise errors.Refusal(errors.ATTACHED)
    if volume.status.startswith('error'):
        raise errors.Refusal(f"the volume's status is {volume.status}")
    if volume.status not in _IDLE:
        raise errors.Busy(f'the volume is {volume.status}')
    if volume.migration_status not in _NOT_MIGRATING:
        raise errors.Busy('the volume is migrating')
    if not records.is_chainable_type(volume.volume_type_id):
        raise errors.Refusal("the volume's type is not chainable")
    if volume.encryption_key_id:
        raise errors.Refusal(
            f'cannot chain the volume: {protocol.CINDER_ENCRYPTS}'
        )


def _admin() -> cinder_context.RequestContext:
    return cinder_context.get_admin_context()
