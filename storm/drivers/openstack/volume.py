"""Volumes in Cinder.

A claim is made by ``storm.cinder``, inside cinder-volume, which pushes the
real connection to StorM's API. The plain end of a conversion is an ordinary
attachment, with the claim's ID where a server's would be.
"""

import time
from typing import Any

from cinderclient import exceptions as cinder_errors
from oslo_utils import units
from oslo_utils import uuidutils

from storm.cinder import protocol
from storm.drivers import errors
from storm.drivers import volume
from storm.drivers.caller import Caller
from storm.drivers.openstack import cinder
from storm.drivers.openstack import members
from storm.drivers.openstack import session

_SNAPSHOT_OWNER = 'os-extended-snapshot-attributes:project_id'
#: A key in the metadata of a conversion's target.
_OUTCOME = 'storm-conversion-{}'
#: One in that of a volume that was to be rolled back or erased.
_RECEIPT = 'storm_receipt'
#: Seconds to wait for a new volume to become one that can be deleted.
_CREATE_WAIT = 20


class CinderDriver(members.Members):
    @cinder.failures()
    def find(
        self, project_id: str, name_or_id: str, *, plain: bool = False
    ) -> volume.Volume:
        found = self._look_up(project_id, name_or_id)
        if self._is_member(found):
            kind = 'member' if members.is_part(found) else 'copy or witness'
            raise errors.Refused(
                f'volume {name_or_id!r} is a {kind} that StorM keeps'
            )
        if found.encrypted:
            raise errors.Refused(
                f'cannot use volume {name_or_id!r}: {protocol.CINDER_ENCRYPTS}'
            )
        if not (plain or self._is_chainable(found.volume_type_id)):
            raise errors.Refused(
                f'volume {name_or_id!r} is of type {found.volume_type!r}, '
                'which is not chainable; retype it, or bring its data in '
                'with "openstack storm binding import"'
            )
        return cinder.describe(found)

    @cinder.failures()
    def names(self, project_id: str) -> dict[str, str]:
        wanted = {'all_tenants': True, 'project_id': project_id}
        listed = self._own().volumes.list(detailed=False, search_opts=wanted)
        return {each.id: each.name or '' for each in listed}

    @cinder.failures()
    def exists(self, project_id: str, volume_id: str) -> bool:
        # Whoever has it now, it may need its keys.
        return self._get(volume_id) is not None

    @cinder.failures()
    def has_copies(self, project_id: str, volume_id: str) -> bool:
        own = self._own()
        wanted = {'all_tenants': True, 'volume_id': volume_id}
        for copies in own.volume_snapshots, own.backups:
            if copies.list(detailed=False, search_opts=dict(wanted), limit=1):
                return True
        self._check_nothing_is_hidden()
        return False

    @cinder.failures()
    def copy_under_way(self, project_id: str, volume_id: str) -> str | None:
        found = self._get(volume_id)
        if found and found.status == 'backing-up':
            return 'a backup'
        own = self._own()
        creating = {'all_tenants': True, 'status': 'creating'}
        of_volume = creating | {'volume_id': volume_id}
        if own.volume_snapshots.list(search_opts=of_volume):
            return 'a snapshot'
        in_project = creating | {'project_id': project_id}
        made = own.volumes.list(search_opts=in_project)
        is_cloned = any(each.source_volid == volume_id for each in made)
        return 'a clone' if is_cloned else None

    @cinder.failures(400, 403, 413)
    def create(
        self,
        project_id: str,
        name: str,
        size: int,
        *,
        like: str,
        chainable: bool,
        caller: Caller | None = None,
        volume_type: str | None = None,
    ) -> volume.Volume:
        theirs = self._as_member(project_id, caller)
        model = self._require(like)
        made = theirs.volumes.create(
            -(-size // units.Gi),
            name=name,
            volume_type=self._choose_type(
                theirs, model, chainable, volume_type
            ),
            availability_zone=model.availability_zone,
        )
        try:
            if made.encrypted:
                raise errors.Refused(
                    f'cannot use a volume of type {made.volume_type!r}: '
                    f'{protocol.CINDER_ENCRYPTS}'
                )
            if image := model.to_dict().get('volume_image_metadata'):
                theirs.volumes.set_image_metadata(made, image)
            if model.bootable == 'true':
                theirs.volumes.set_bootable(made, True)
        except Exception:
            self.delete(project_id, made.id, caller)
            raise
        return cinder.describe(made)

    @cinder.failures()
    def delete(
        self, project_id: str, volume_id: str, caller: Caller | None = None
    ) -> None:
        deadline = time.monotonic() + _CREATE_WAIT
        while found := self._get(volume_id):
            if found.status == 'deleting':
                return
            if found.status != 'creating' or time.monotonic() > deadline:
                self._as_member(project_id, caller).volumes.delete(found)
                return
            time.sleep(0.2)

    @cinder.failures()
    def connect(self, volume_id: str, binding_id: str, initiator: str) -> None:
        self._claim(self._require(volume_id), protocol.naming(binding_id))

    @cinder.failures()
    def disconnect(self, volume_id: str, binding_id: str) -> None:
        found = self._get(volume_id)
        if (
            found
            and found.to_dict().get(cinder.HOST)
            and self._is_chainable(found.volume_type_id)
        ):
            self._own().volumes.terminate_connection(
                volume_id, protocol.naming(binding_id)
            )

    @cinder.failures()
    def attach_plain(
        self, volume_id: str, claim_id: str, initiator: str
    ) -> volume.Connection:
        attachments = self._own().attachments
        held = self._attachments(volume_id, claim_id)
        attachment_id = held[0] if held else self._reserve(volume_id, claim_id)
        info = attachments.update(
            attachment_id, protocol.connector(claim_id, initiator)
        ).connection_info
        attachments.complete(attachment_id)
        try:
            export = protocol.export(info['driver_volume_type'], info)
        except ValueError as error:
            raise errors.Refused(f'cannot copy the volume: {error}') from None
        exclusive = not self._options.shared_targets
        return volume.Connection(**export, exclusive=exclusive)

    @cinder.failures()
    def detach_plain(self, volume_id: str, claim_id: str) -> None:
        for attachment_id in self._attachments(volume_id, claim_id):
            self._own().attachments.delete(attachment_id)

    @cinder.failures()
    def holds_plain(self, volume_id: str, claim_id: str) -> bool:
        if self._attachments(volume_id, claim_id):
            return True
        self._check_nothing_is_hidden()
        return False

    @cinder.failures()
    def note_outcome(
        self, volume_id: str, conversion_id: str, outcome: volume.Outcome
    ) -> None:
        if found := self._get(volume_id):
            note = {_OUTCOME.format(conversion_id): outcome.value}
            self._own().volumes.set_metadata(found, note)

    @cinder.failures()
    def find_outcome(
        self, volume_id: str, conversion_id: str
    ) -> volume.Outcome | None:
        found = self._get(volume_id)
        note = found and found.metadata.get(_OUTCOME.format(conversion_id))
        if note == volume.Outcome.DONE:
            return volume.Outcome.DONE
        # The tenant can edit it, and whatever it says, the copy is over.
        return None if note is None else volume.Outcome.CANCELLED

    @cinder.failures()
    def note_receipt(self, volume_id: str, receipt: str) -> None:
        if found := self._get(volume_id):
            self._own().volumes.set_metadata(found, {_RECEIPT: receipt})

    @cinder.failures()
    def find_receipt(self, volume_id: str) -> str | None:
        found = self._get(volume_id)
        return found.metadata.get(_RECEIPT) if found else None

    @cinder.failures(403, 413)
    def take_snapshot(
        self, project_id: str, volume_id: str, tag: str, still: volume.Still
    ) -> volume.Snapshot:
        if found := self.find_snapshot(project_id, volume_id, tag):
            return found
        status = self._require(volume_id).status
        if status not in ('available', 'in-use'):
            raise errors.Busy(f'the volume is {status}')
        made = self._own().volume_snapshots.create(
            volume_id,
            force=True,
            name=protocol.snapshot_name(tag),
            description='StorM deletes this in time. To keep it, rename it.',
        )
        return volume.Snapshot(id=made.id, ready=False)

    @cinder.failures()
    def find_snapshot(
        self, project_id: str, volume_id: str, tag: str
    ) -> volume.Snapshot | None:
        found = self._snapshot(volume_id, tag)
        if found is None or found.status == 'deleting':
            return None
        if found.status.startswith('error'):
            is_ours = found.to_dict()[_SNAPSHOT_OWNER] != project_id
            hint = "; the project's quotas may be used up" if is_ours else ''
            raise errors.Refused(f'Cinder could not take the snapshot{hint}')
        return volume.Snapshot(id=found.id, ready=found.status != 'creating')

    @cinder.failures()
    def delete_snapshot(
        self, project_id: str, volume_id: str, tag: str
    ) -> None:
        found = self._snapshot(volume_id, tag)
        if found is None or found.status == 'deleting':
            return
        if found.status not in ('available', 'error'):
            raise errors.Busy(f"the snapshot's status is {found.status}")
        try:
            self._own().volume_snapshots.delete(found)
        except (cinder_errors.BadRequest, cinder_errors.NotFound):
            # Another thread or conductor may have asked just before.
            found = self._snapshot(volume_id, tag)
            if found and found.status != 'deleting':
                raise

    @cinder.failures(400, 403, 413)
    def restore_snapshot(
        self,
        project_id: str,
        volume_id: str,
        tag: str,
        name: str,
        caller: Caller | None = None,
    ) -> volume.Volume:
        found = self._snapshot(volume_id, tag)
        if found is None or found.status == 'deleting':
            raise errors.NotFound('the snapshot has been deleted or renamed')
        made = self._as_member(project_id, caller).volumes.create(
            found.size, snapshot_id=found.id, name=name
        )
        return cinder.describe(made)

    def _snapshot(self, volume_id: str, tag: str) -> Any:
        listed = self._own().volume_snapshots.list(
            search_opts={
                'all_tenants': True,
                'volume_id': volume_id,
                'name': protocol.snapshot_name(tag),
            }
        )
        if not listed:
            self._check_nothing_is_hidden()
        # A later one of that name is none of StorM's, and may hold anything.
        return min(listed, key=lambda each: each.created_at, default=None)

    def _reserve(self, volume_id: str, claim_id: str) -> str:
        found = self._require(volume_id)
        if found.status in ('reserved', *cinder.ATTACHED):
            raise errors.Refused('the volume is attached; detach it first')
        if found.status.startswith('error'):
            raise errors.Refused(f"the volume's status is {found.status}")
        if found.status != 'available':
            raise errors.Busy(f'the volume is {found.status}')
        made = self._own().attachments.create(volume_id, None, claim_id)
        return str(made['id'])

    def _attachments(self, volume_id: str, claim_id: str) -> list[str]:
        found = self._own().attachments.list(
            search_opts={'all_tenants': True, 'volume_id': volume_id}
        )
        return [each.id for each in found if each.instance == claim_id]

    def _look_up(self, project_id: str, name_or_id: str) -> Any:
        found = uuidutils.is_uuid_like(name_or_id) and self._get(name_or_id)
        if found and found.to_dict()[cinder.PROJECT] == project_id:
            return found
        listed = self._own().volumes.list(
            search_opts={
                'all_tenants': True,
                'project_id': project_id,
                'name': name_or_id,
            }
        )
        # Cinder's database may ignore case, and an empty name is no filter.
        named = [each for each in listed if each.name == name_or_id]
        if len(named) > 1:
            raise errors.Refused(
                f'several volumes are named {name_or_id!r}; give an id'
            )
        if not named:
            raise errors.NotFound(f'there is no volume {name_or_id!r}')
        return named[0]

    def _choose_type(
        self, theirs: Any, model: Any, chainable: bool, wanted: str | None
    ) -> str | None:
        """Return a type's ID, or None for the project's default."""
        if not (wanted or chainable):
            return None
        if not wanted and self._is_chainable(model.volume_type_id):
            return str(model.volume_type_id)
        wanted = wanted or self._options.chainable_volume_type
        types = theirs.volume_types.list()
        if wanted:
            types = [each for each in types if wanted in (each.id, each.name)]
            if not types:
                raise errors.Refused(f'there is no volume type {wanted!r}')
        if chainable:
            # Only an administrator is shown a type's specs.
            types = [each for each in types if self._is_chainable(each.id)]
        if len(types) == 1:
            return str(types[0].id)
        if wanted:
            raise errors.Refused(f'volume type {wanted!r} is not chainable')
        names = ', '.join(sorted(each.name for each in types))
        raise errors.Refused(
            f'choose a chainable volume type (--type): {names}'
            if types
            else 'the project can use no chainable volume type'
        )

    def _as_member(self, project_id: str, caller: Caller | None) -> Any:
        if caller is None or caller.project_id != project_id:
            raise errors.Refused(
                "only a user of the volume's project can make its copy"
            )
        return self._client(session.on_behalf(self._session, caller))
