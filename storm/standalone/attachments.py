"""Give this host its way to a volume: through its chain if it has one."""

from typing import Any

from storm import client
from storm import model
from storm.api import auth
from storm.common import loops
from storm.model import errors
from storm.standalone import exports
from storm.standalone import hazards
from storm.standalone import members
from storm.standalone import progress
from storm.standalone import urls
from storm.standalone import volumes
from storm.standalone.layout import Layout
from storm.standalone.settings import Settings

#: The host that our splices are for. Its real name could change.
HOST = 'localhost'
TIMEOUT = 120

_RESTART_TIMEOUT = 30


class Attachments:
    def __init__(self, layout: Layout) -> None:
        if layout.is_up():
            # A daemon that has just died will be back in a moment.
            loops.wait_until(
                lambda: progress.read(layout) is not progress.Stage.STARTING,
                _RESTART_TIMEOUT,
            )
        settings = Settings.load_running(layout)
        self._layout = layout
        self._volumes = volumes.Volumes(layout)
        self._api = client.Client.from_token(settings.api_url, settings.token)
        self._exports = exports.Exports(layout, settings.network)

    def attach(self, volume: volumes.Volume) -> urls.Url:
        volume.check_not_member()
        if volume.state == 'attached':
            return self._exports.open(volume.id, None)
        if binding := self._binding(volume):
            return self._splice(binding)
        try:
            return self._exports.open(volume.id, None)
        except errors.Unavailable:
            self._exports.close(volume.id, None)
            raise

    def detach(self, volume: volumes.Volume, force: bool = False) -> bool:
        """Withdraw the host's way in, and end any claim that has no owner.

        :param force: go on even if that drops the last copy of its file.
        :returns: whether it was claimed by a binding that the API has lost.
        """
        if volume.member and self._admission(volume).get('member_of'):
            volume.check_not_member()
        if volume.state == 'bound':
            self._unsplice(volume)
            volume = self._volumes.get(volume.id)
            if not self._is_stranded(volume):
                return False
        elif volume.state == 'converting':
            # If not, the database has lost the conversion.
            if self._converts(plain_volume_id=volume.id):
                volume.check_unclaimed()
        if not force:
            path = self._volumes.path(volume).resolve()
            hazards.refuse_loss(self._layout, only=path)
        # The volume's data and keys stay.
        if volume.member:
            note = f'a {volume.state} whose binding was lost'
            if volume.state != model.Role.MEMBER:
                note += '; it may be stale'
            members.Members(self._layout, self._exports).release(
                volume.member.tag, note
            )
            return True
        owner = volume.claim.binding_id if volume.claim else None
        self._exports.close(volume.id, owner)
        return volume.state == 'bound'

    def staleness(self, volume: volumes.Volume) -> str | None:
        """Say why a volume's own bytes may be older than a copy's."""
        return self._admission(volume).get('stale')

    def _admission(self, volume: volumes.Volume) -> client.Document:
        return self._api.volumes.admission(volume.id, auth.STANDALONE_PROJECT)

    def _unsplice(self, volume: volumes.Volume) -> None:
        for splice in self._api.splices.list(volume_id=volume.id, host=HOST):
            self._api.splices.delete(splice['id'])
            self._api.splices.wait_deleted(splice['id'], TIMEOUT)

    def _is_stranded(self, volume: volumes.Volume) -> bool:
        """Tell whether a volume is claimed by a binding the API has lost.

        A binding gives up its claim before it goes, so this takes a database
        that was lost or restored.
        """
        if not (volume.claim and volume.claim.binding_id):
            return False
        binding = self._binding(volume)
        if binding and binding['id'] != volume.claim.binding_id:
            # Once the claim ended, it would take the volume unasked.
            raise errors.VolumeBound(
                f'volume {volume.name} is claimed by a binding that the '
                f'database has lost, and binding {binding["id"]} is waiting '
                'for it; remove that with "openstack storm chain remove '
                'volume --keep-data", then detach again'
            )
        return binding is None

    def _binding(self, volume: volumes.Volume) -> client.Document | None:
        """Find a binding, even one that has yet to claim the volume."""
        return next(iter(self._api.bindings.list(volume_id=volume.id)), None)

    def _converts(self, **filters: Any) -> bool:
        conversions = self._api.conversions.list(**filters)
        return any(each['phase'] != model.Phase.DONE for each in conversions)

    def _splice(self, binding: client.Document) -> urls.Url:
        active = binding['provisioning_status'] == 'ACTIVE'
        # A copy may take hours, so the API is left to refuse.
        if active or not self._converts(volume_id=binding['volume_id']):
            self._api.bindings.wait(binding['id'], TIMEOUT)
        splice = self._api.splices.create(binding['volume_id'], HOST)
        self._api.splices.wait(splice['id'], TIMEOUT)
        connection = self._api.splices.connection(splice['id'])
        host, _, port = connection['portal'].rpartition(':')
        return urls.Url(
            host=host,
            port=int(port),
            iqn=connection['target_iqn'],
            lun=connection['target_lun'],
            user=connection['chap_name'],
            secret=connection['chap_secret'],
        )
