"""A volume is a file that tgt serves, or an existing iSCSI LUN."""

import contextlib
import dataclasses

from oslo_config import cfg

from storm.drivers import errors as driver_errors
from storm.drivers import volume
from storm.drivers.caller import Caller
from storm.model import errors
from storm.standalone import exports
from storm.standalone import luns
from storm.standalone import members
from storm.standalone import snapshots
from storm.standalone import urls
from storm.standalone import volumes
from storm.standalone.drivers import base
from storm.standalone.settings import Settings


class LocalDriver(base.Driver, volume.VolumeDriver):
    """There is one project, which owns every volume, and there are no types.

    An initiator can give any name, so an export is kept to its claim's CHAP
    account and to the gateways' addresses instead.
    """

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        super().__init__(conf)
        network = Settings.load(self._layout).network
        self._exports = exports.Exports(self._layout, network)
        self._volumes = volumes.Volumes(self._layout)
        self._snapshots = snapshots.Snapshots(self._layout)
        self._members = members.Members(self._layout, self._exports)

    @base.failures()
    def find(
        self, project_id: str, name_or_id: str, *, plain: bool = False
    ) -> volume.Volume:
        found = self._volumes.get(name_or_id)
        found.check_not_member()
        described = self._described(found)
        if plain and found.url and not found.claim:
            # Only an import needs this, and it takes a login.
            size = luns.measure(found.url).size
            return dataclasses.replace(described, size=size)
        return described

    @base.failures()
    def exists(self, project_id: str, volume_id: str) -> bool:
        return any(each.id == volume_id for each in self._volumes.all())

    @base.failures()
    def has_copies(self, project_id: str, volume_id: str) -> bool:
        return bool(self._snapshots.paths(volume_id))

    @base.failures()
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
        if volume_type:
            raise driver_errors.Refused('standalone has no volume types')
        try:
            return self._described(self._volumes.create(name, size))
        except errors.Invalid as error:
            raise driver_errors.Refused(str(error)) from error

    @base.failures()
    def delete(
        self, project_id: str, volume_id: str, caller: Caller | None = None
    ) -> None:
        with contextlib.suppress(errors.NotFound):
            self._volumes.delete(volume_id)

    @base.failures()
    def connect(
        self, volume_id: str, binding_id: str, initiator: str
    ) -> volume.Connection:
        return _connection(self._exports.open(volume_id, binding_id))

    @base.failures()
    def disconnect(self, volume_id: str, binding_id: str) -> None:
        with contextlib.suppress(errors.NotFound):
            self._exports.close(volume_id, binding_id)

    @base.failures()
    def attach_plain(
        self, volume_id: str, claim_id: str, initiator: str
    ) -> volume.Connection:
        url = self._exports.open(volume_id, claim_id, converting=True)
        return _connection(url)

    def detach_plain(self, volume_id: str, claim_id: str) -> None:
        self.disconnect(volume_id, claim_id)

    @base.failures()
    def holds_plain(self, volume_id: str, claim_id: str) -> bool:
        return any(
            each.id == volume_id and each.claim.binding_id == claim_id
            for each in self._volumes.all()
            if each.claim
        )

    @base.failures()
    def note_outcome(
        self, volume_id: str, conversion_id: str, outcome: volume.Outcome
    ) -> None:
        with contextlib.suppress(errors.NotFound):
            self._volumes.note_outcome(volume_id, outcome)

    @base.failures()
    def find_outcome(
        self, volume_id: str, conversion_id: str
    ) -> volume.Outcome | None:
        with contextlib.suppress(errors.NotFound):
            if outcome := self._volumes.get(volume_id).outcome:
                return volume.Outcome(outcome)
        return None

    @base.failures()
    def note_receipt(self, volume_id: str, receipt: str) -> None:
        with contextlib.suppress(errors.NotFound):
            self._volumes.note_receipt(volume_id, receipt)

    @base.failures()
    def find_receipt(self, volume_id: str) -> str | None:
        with contextlib.suppress(errors.NotFound):
            return self._volumes.get(volume_id).receipt
        return None

    @base.failures()
    def take_snapshot(
        self, project_id: str, volume_id: str, tag: str, still: volume.Still
    ) -> volume.Snapshot:
        self._snapshots.take(volume_id, tag, still)
        return volume.Snapshot(id=tag, ready=True)

    @base.failures()
    def find_snapshot(
        self, project_id: str, volume_id: str, tag: str
    ) -> volume.Snapshot | None:
        exists = self._snapshots.exists(volume_id, tag)
        return volume.Snapshot(id=tag, ready=True) if exists else None

    @base.failures()
    def delete_snapshot(
        self, project_id: str, volume_id: str, tag: str
    ) -> None:
        self._snapshots.delete(volume_id, tag)

    @base.failures()
    def restore_snapshot(
        self,
        project_id: str,
        volume_id: str,
        tag: str,
        name: str,
        caller: Caller | None = None,
    ) -> volume.Volume:
        try:
            made = self._snapshots.restore(volume_id, tag, name)
        except errors.Invalid as error:
            raise driver_errors.Refused(str(error)) from error
        return self._described(made)

    @base.failures()
    def note_key(self, volume_id: str, key_ref: str) -> None:
        self._volumes.note_key(volume_id, key_ref)

    @base.failures()
    def is_lost(self, project_id: str, volume_id: str) -> bool:
        try:
            found = self._volumes.get(volume_id)
        except errors.NotFound:
            return True
        return not found.url and bool(self._members.loss(found))

    @base.failures()
    def backend_of(self, volume_id: str) -> str:
        return self._volumes.backend(self._volumes.get(volume_id))

    @base.failures()
    def make_member(self, spec: volume.MemberSpec) -> volume.Member:
        try:
            return self._member(self._members.make(spec))
        except errors.Invalid as error:
            raise driver_errors.Refused(str(error)) from error

    @base.failures()
    def find_member(self, tag: str) -> volume.Member | None:
        found = self._members.find(tag)
        return self._member(found) if found else None

    @base.failures()
    def list_members(
        self, project_id: str, original_id: str
    ) -> list[volume.Member]:
        return list(map(self._member, self._volumes.members_of(original_id)))

    @base.failures()
    def mark_member(self, tag: str, mark: str) -> None:
        self._members.mark(tag, mark)

    @base.failures()
    def connect_member(self, tag: str, initiator: str) -> volume.Connection:
        return _connection(self._exports.open(self._usable(tag), tag))

    @base.failures()
    def grow_member(self, tag: str, size: int | None = None) -> bool:
        self._usable(tag)
        self._members.grow(tag, size)
        return True

    @base.failures()
    def release_member(self, tag: str, note: str) -> None:
        self._members.release(tag, note)

    @base.failures()
    def kept_with(
        self, project_id: str, volume_id: str
    ) -> list[volume.Volume]:
        if self.exists(project_id, volume_id):
            found = self._volumes.kept_with(self._volumes.get(volume_id))
        else:
            found = [
                v for v in self._volumes.all() if v.kept_with == volume_id
            ]
        return list(map(self._described, found))

    @base.failures()
    def reclaim_member(
        self, spec: volume.MemberSpec, volume_id: str
    ) -> volume.Member:
        return self._member(self._members.reclaim(spec, volume_id))

    @base.failures()
    def delete_member(self, tag: str) -> None:
        self._members.delete(tag)

    def _usable(self, tag: str) -> str:
        return self._member(self._members.get(tag)).require_ready().id

    def _member(self, found: volumes.Volume) -> volume.Member:
        assert found.member
        state, backend, loss = volume.MemberState.CREATING, None, None
        if found.member.made:
            backend = self._volumes.backend(found)
            loss = self._members.loss(found)
            state = (
                volume.MemberState.FAILED if loss else volume.MemberState.READY
            )
        return volume.Member(
            id=found.id,
            name=found.name,
            tag=found.member.tag,
            role=found.member.role,
            state=state,
            backend=backend,
            reason=loss,
            mark=found.member.mark,
        )

    def _described(self, found: volumes.Volume) -> volume.Volume:
        return volume.Volume(
            id=found.id,
            name=found.name,
            size=self._volumes.size(found) or 0,
            attached=found.state == 'attached',
        )


def _connection(url: urls.Url) -> volume.Connection:
    return volume.Connection(
        host=url.host,
        port=url.port,
        iqn=url.iqn,
        lun=url.lun,
        username=url.user,
        secret=url.secret,
    )
