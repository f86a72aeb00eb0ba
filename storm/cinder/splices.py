"""Keeps a volume's splices in step with its attachments.

A host has one splice while any attachment's connector names it, since os-brick
shares one session among a host's attachments.
"""

from collections.abc import Callable
import contextlib
from typing import Any

from cinder import context as cinder_context
from cinder import exception
from cinder import objects
from oslo_log import log

from storm import client
from storm.cinder import admissions
from storm.cinder import currency
from storm.cinder import errors
from storm.cinder import link
from storm.cinder import members
from storm.cinder import patience
from storm.cinder import permits
from storm.cinder import records
from storm.client import errors as client_errors

LOG = log.getLogger(__name__)


class Splices:
    def __init__(self, storm: link.Link) -> None:
        self._storm = storm

    def attach(
        self,
        context: cinder_context.RequestContext,
        volume: objects.Volume,
        attachment: objects.VolumeAttachment,
        connector: dict[str, Any],
        connect: Callable[[], Any],
    ) -> Any:
        """Choose an attachment's way in, and have Cinder ``connect`` it."""
        limit = patience.Patience()
        with records.locked(volume.id, limit):
            members.refuse(volume.id)
            admission = admissions.ask(self._storm, volume)
            if _goes_direct(context, volume, attachment, admission):
                return connect()
        if admission['binding']:
            self._await_binding(volume, admission, limit)
        else:
            self._bind(context, volume, admission['default_chain_id'], limit)
        before = attachment.connector
        try:
            with records.locked(volume.id, limit):
                # First, so that an old splice's secret is not used again.
                self._trim(volume.id)
                records.set_connector(attachment.id, connector)
            info = self._open(volume, connector, limit)
            with permits.spliced(info):
                return connect()
        except Exception as error:
            records.set_connector(attachment.id, before)
            if not errors.is_outage(error):
                self.trim(volume.id)
            raise

    def detach(self, attachment: objects.VolumeAttachment) -> None:
        records.set_connector(attachment.id, None)
        self.trim(attachment.volume_id)

    def trim(self, volume_id: str) -> None:
        """Close the splices that no attachment needs, now or at a sweep.

        This does not fail: a server can be deleted while StorM is down.
        """
        try:
            with records.locked(volume_id):
                self._trim(volume_id)
        except errors.OBSTACLES as error:
            LOG.warning(
                'Splices of volume %s will be closed later: %s',
                volume_id,
                error,
            )

    def sweep(self, is_ours: Callable[[objects.Volume], bool]) -> None:
        """Close what a detach could not, or what Cinder's API just forgot."""
        for splice in self._storm.splices():
            volume_id = splice['volume_id']
            if splice['deleting'] or splice['host'] in _hosts(volume_id):
                continue
            with contextlib.suppress(exception.VolumeNotFound):
                if is_ours(records.volume(volume_id)):
                    self.trim(volume_id)

    def _trim(self, volume_id: str) -> None:
        hosts = _hosts(volume_id)
        for splice in self._storm.splices(volume_id):
            if not splice['deleting'] and splice['host'] not in hosts:
                with contextlib.suppress(client_errors.NotFound):
                    self._storm.api.splices.delete(splice['id'])

    def _bind(
        self,
        context: cinder_context.RequestContext,
        volume: objects.Volume,
        chain_id: str,
        limit: patience.Patience,
    ) -> None:
        """Add a volume to its project's default chain."""
        admissions.await_removal(self._storm, volume, limit)
        try:
            self._storm.on_behalf(context).bindings.create(chain_id, volume.id)
        except client_errors.Conflict:
            # Another attachment may have been quicker.
            if not self._storm.admission(volume)['binding']:
                raise
        try:
            self._await_binding(volume, self._storm.admission(volume), limit)
        except errors.Refusal as error:
            binding = self._storm.admission(volume)['binding']
            if not binding or binding['format_state'] != 'refused':
                raise
            # Nobody asked for it, and it would be in the way of an import.
            self._storm.api.bindings.delete(binding['id'])
            cause = binding['status_reason'].partition('. To try again')[0]
            raise errors.Refusal(
                'the default chain takes only blank volumes; for others use '
                f'"openstack storm binding import" ({cause})'
            ) from error

    def _await_binding(
        self,
        volume: objects.Volume,
        admission: client.Document,
        limit: patience.Patience,
    ) -> None:
        while True:
            binding = admission['binding']
            if not binding or binding['deleting']:
                raise errors.Refusal('the volume is leaving its chain')
            if admission['converting']:
                raise errors.Refusal(errors.CONVERTING)
            if _is_ready(binding, 'binding', limit):
                return
            admission = self._storm.admission(volume)

    def _open(
        self,
        volume: objects.Volume,
        connector: dict[str, Any],
        limit: patience.Patience,
    ) -> dict[str, Any]:
        host, address = connector.get('host'), None
        if not host or not isinstance(host, str):
            raise errors.Refusal('the connector names no host')
        if self._storm.admission(volume).get('needs_initiator_address'):
            address = connector.get('ip')
            if not address:
                raise errors.Refusal(
                    'the storage uses no CHAP, so a forward or passive chain '
                    "needs the host's address, and the connector has none"
                )
        self._storm.await_closed_splices(volume.id, limit)
        splices = self._storm.api.splices
        splice = splices.create(volume.id, host, address)
        while not _is_ready(splice, 'splice', limit):
            splice = splices.get(splice['id'])
        return connection_info(volume.id, splices.connection(splice['id']))


def connection_info(volume_id: str, way: client.Document) -> dict[str, Any]:
    """Describe a splice to os-brick."""
    chap = {
        'auth_method': 'CHAP',
        'auth_username': way['chap_name'],
        'auth_password': way['chap_secret'],
    }
    return {
        'driver_volume_type': 'iscsi',
        'data': {
            'volume_id': volume_id,
            'target_discovered': False,
            'target_portal': way['portal'],
            'target_iqn': way['target_iqn'],
            'target_lun': way['target_lun'],
            # Without these, a multipath host would try discovery.
            'target_portals': [way['portal']],
            'target_iqns': [way['target_iqn']],
            'target_luns': [way['target_lun']],
            **(chap if way['chap_secret'] else {}),
            # A cache on the compute host would keep plaintext there.
            'cacheable': False,
        },
    }


def _goes_direct(
    context: cinder_context.RequestContext,
    volume: objects.Volume,
    attachment: objects.VolumeAttachment,
    admission: client.Document,
) -> bool:
    """Tell whether the back end's own connection is the way in."""
    if admission['binding']:
        return False
    records.refuse_if_orphaned(volume.id)
    currency.check(volume, admission)
    if conversion_id := admission['conversion_id']:
        # The role comes from Keystone; a tenant could write the id.
        if 'service' in context.roles:
            if attachment.instance_uuid == conversion_id:
                return True
        raise errors.Refusal(errors.CONVERTING)
    if volume.is_migration_target():
        # It will take the place of a volume that was found to be unbound.
        return True
    # One that is attached already cannot be bound: its server is moving.
    if admission['default_chain_id'] and not records.is_attached(volume.id):
        return False
    if admission['require_binding']:
        raise errors.Refusal(
            'the project requires that a volume of this type be in a chain; '
            'use "openstack storm chain add volume"'
        )
    return True


def _is_ready(
    resource: client.Document, kind: str, limit: patience.Patience
) -> bool:
    """Tell whether it is ACTIVE, after a pause if it may yet become so."""
    status, reason = resource['provisioning_status'], resource['status_reason']
    if status == 'ACTIVE':
        return True
    state = ': '.join(filter(None, (status, reason)))
    if status == 'ERROR' or resource['deleting']:
        raise errors.Refusal(f"the volume's {kind} is in {state}")
    limit.wait(f"the volume's {kind} is still {state}")
    return False


def _hosts(volume_id: str) -> list[object]:
    return [
        each.connector.get('host')
        for each in records.attachments(volume_id)
        if each.connector
    ]
