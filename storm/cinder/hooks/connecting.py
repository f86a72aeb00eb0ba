"""Every way in which Cinder hands out a connection, or takes one back."""

from collections.abc import Callable
import contextlib
import functools
from typing import Any

from cinder import exception
from cinder import objects
from oslo_log import log
from oslo_service import periodic_task

from storm.cinder import claims
from storm.cinder import errors
from storm.cinder import members
from storm.cinder import permits
from storm.cinder import protocol
from storm.cinder import records
from storm.cinder import refusals
from storm.cinder.hooks import base
from storm.client import errors as client_errors

LOG = log.getLogger(__name__)

_UNWRAPPED = (
    "the volume's type is chainable, but its back end's volume_driver is "
    "not StorM's"
)
_LEGACY = (
    'a volume of a chainable type needs the attachments API, and its backups '
    "need StorM's backup_manager"
)


class Connecting(base.Hooks):
    def attachment_update(
        self, context: Any, vref: Any, connector: Any, attachment_id: str
    ) -> Any:
        connect = functools.partial(
            super().attachment_update, context, vref, connector, attachment_id
        )
        if not records.is_chainable(vref):
            return connect()
        attachment = objects.VolumeAttachment.get_by_id(context, attachment_id)
        try:
            if not self._wrapped:
                raise errors.Refusal(_UNWRAPPED)
            return self._splices.attach(
                context, vref, attachment, connector, connect
            )
        except errors.OBSTACLES as error:
            refusal = self._refuse(vref.id, 'attach', error)
            raise refusals.for_caller(refusal) from None

    def attachment_delete(
        self, context: Any, attachment_id: str, vref: Any
    ) -> None:
        super().attachment_delete(context, attachment_id, vref)
        if self._is_claimed(vref.id):
            self._splices.detach(
                objects.VolumeAttachment.get_by_id(context, attachment_id)
            )

    def detach_volume(
        self,
        context: Any,
        volume_id: str,
        attachment_id: str | None = None,
        volume: Any = None,
    ) -> None:
        """A forced detach ends here, and so does the legacy one."""
        super().detach_volume(context, volume_id, attachment_id, volume)
        if self._is_claimed(volume_id):
            self._splices.trim(volume_id)

    @periodic_task.periodic_task  # type: ignore[untyped-decorator]
    def _sweep_splices(self, context: Any) -> None:
        if self._wrapped:
            try:
                self._splices.sweep(self._is_ours)
            except client_errors.ClientError as error:
                LOG.warning('Cannot look for unused splices: %s', error)

    def _is_ours(self, volume: objects.Volume) -> bool:
        try:
            self._check_is_our_resource(volume)
        except exception.Invalid:
            return False
        return True

    def initialize_connection(
        self, context: Any, volume: Any, connector: Any
    ) -> Any:
        """The legacy call, which leaves no record of the connection."""
        if connector == protocol.INQUIRY and members.is_storm(context):
            return _holder(volume.id)
        binding_id = protocol.binding_named(connector)
        if binding_id and context.is_admin:
            return self._answer(
                volume.id, lambda: self._claims.claim(volume.id, binding_id)
            )
        tag = protocol.member_named(connector)
        if tag and members.is_storm(context):
            claim = records.Claim(tag, connector['initiator'])
            return self._answer(
                volume.id, lambda: self._claims.claim_member(volume.id, claim)
            )
        named = protocol.reclaim_named(connector)
        if named and members.is_storm(context):
            member = records.Membership(*named)
            return self._answer(
                volume.id, lambda: self._claims.reclaim(volume.id, member)
            )
        if permits.current() or not records.is_chainable(volume):
            return super().initialize_connection(context, volume, connector)
        try:
            if permits.is_own(context):
                self._prepare_for_backup_service(volume)
            elif not volume.is_migration_target():
                raise errors.Refusal(_LEGACY)
        except errors.OBSTACLES as error:
            refusal = self._refuse(volume.id, 'connect', error)
            raise refusals.for_caller(refusal) from None
        with permits.raw():
            return super().initialize_connection(context, volume, connector)

    def initialize_connection_snapshot(
        self, ctxt: Any, snapshot_id: str, connector: Any
    ) -> Any:
        """Only cinder-backup calls this: Cinder's API has no way to it."""
        volume_id = objects.Snapshot.get_by_id(ctxt, snapshot_id).volume_id
        chainable = records.is_chainable(records.volume(volume_id))
        if chainable and not permits.is_own(ctxt):
            raise self._refuse(volume_id, 'connect', errors.Refusal(_LEGACY))
        return super().initialize_connection_snapshot(
            ctxt, snapshot_id, connector
        )

    def terminate_connection(
        self, context: Any, volume_id: str, connector: Any, force: bool = False
    ) -> None:
        binding_id = protocol.binding_named(connector)
        if binding_id and context.is_admin:
            try:
                if self._wrapped:
                    self._claims.release(volume_id, binding_id)
            except errors.OBSTACLES as error:
                refusal = exception.InvalidVolume(reason=errors.reason(error))
                raise refusals.for_caller(refusal) from None
            return
        tag = protocol.member_named(connector)
        # An administrator may do this too, if StorM is gone for good.
        if tag and context.is_admin:
            self._release_member(volume_id, tag)
            return
        own = permits.is_own(context)
        with permits.raw() if own else contextlib.nullcontext():
            super().terminate_connection(context, volume_id, connector, force)

    def _release_member(self, volume_id: str, tag: str) -> None:
        member = records.membership(volume_id)
        if self._wrapped and member and member.tag == tag:
            self._claims.revoke(volume_id)
            members.discharge(records.volume(volume_id), member)

    def _answer(
        self, volume_id: str, claim: Callable[[], object]
    ) -> dict[str, Any]:
        """Make a claim, and put how it went where a connection would be."""
        if not self._wrapped:
            return protocol.answer(protocol.Outcome.REFUSED, _UNWRAPPED)
        if not self.driver.initialized:
            reason = "the volume's back end has not started"
            return protocol.answer(protocol.Outcome.FAILED, reason)
        try:
            export = claim()
        except (errors.Busy, client_errors.Conflict) as error:
            return protocol.answer(protocol.Outcome.BUSY, str(error))
        except errors.Refusal as error:
            return protocol.answer(protocol.Outcome.REFUSED, str(error))
        except client_errors.ClientError as error:
            LOG.warning('Cannot claim volume %s: %s', volume_id, error)
            reason = f'Cinder cannot call StorM: {errors.reason(error)}'
            return protocol.answer(protocol.Outcome.FAILED, reason)
        return protocol.answer(
            protocol.Outcome.CONNECTED,
            export=export,
            revision=protocol.REVISION,
        )

    def _prepare_for_backup_service(self, volume: objects.Volume) -> None:
        if self._wrapped and volume.status in claims.BEING_WRITTEN:
            self._claims.release(volume.id)
            volume.refresh()
        else:
            self._prepare_reads([volume.id])


def _holder(volume_id: str) -> dict[str, Any]:
    """Tell what is in admin metadata, which Cinder's API shows to nobody."""
    claim, member = records.claim_on(volume_id), records.membership(volume_id)
    return protocol.answer(
        protocol.Outcome.TOLD,
        binding_id=claim.binding_id if claim and not member else None,
        member_id=member and member.tag,
        original_id=member and member.original_id,
        store_role=records.store_role(volume_id),
    )
