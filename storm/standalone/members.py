"""The copies, witnesses and members of bindings. Each is a sparse file."""

import contextlib
import dataclasses
import os
from typing import Any
import uuid

from storm.drivers.volume import MemberSpec
from storm.model import Role
from storm.model import errors
from storm.standalone import backends
from storm.standalone import exports
from storm.standalone import hazards
from storm.standalone import luns
from storm.standalone import snapshots
from storm.standalone import volumes
from storm.standalone.layout import Layout


class Members:
    def __init__(self, layout: Layout, served: exports.Exports) -> None:
        self._layout = layout
        self._exports = served
        self._volumes = volumes.Volumes(layout)
        self._backends = backends.Backends(layout)

    def find(self, tag: str) -> volumes.Volume | None:
        tagged = (
            each
            for each in self._volumes.all()
            if each.member and each.member.tag == tag
        )
        return next(tagged, None)

    def get(self, tag: str) -> volumes.Volume:
        if found := self.find(tag):
            return found
        raise errors.NotFound(f'there is no member {tag!r}')

    def loss(self, volume: volumes.Volume) -> str | None:
        """Say how a file was lost. A disk that is away may come back."""
        path = self._volumes.path(volume)
        if hazards.is_held_deleted(self._layout, path) or (
            self._backends.holding(path).is_present() and not path.exists()
        ):
            return f'its file {path.resolve()} was deleted'
        return None

    def make(self, spec: MemberSpec) -> volumes.Volume:
        volume = self.find(spec.tag) or self._enter(spec)
        assert volume.member
        if volume.member.made:
            return volume
        with self._volumes.lock():
            path = self._volumes.path(volume)
            self._backends.delete_file(path)
            self._create_file(spec, volume, volume.member.size)
            return self._update(self.get(spec.tag), made=True)

    def grow(self, tag: str, size: int | None) -> None:
        volume = self.get(tag)
        assert volume.member
        if size is None:
            original = self._volumes.get(volume.member.original_id)
            size = self._measure(original).size
        if size <= volume.member.size:
            return
        with open(self._volumes.path(volume), 'r+b') as file:
            file.truncate(max(size, os.fstat(file.fileno()).st_size))
            os.fsync(file.fileno())
        # tgtd reads a file's size only as it opens it.
        self._exports.restore(renew=volume.id)
        with self._volumes.lock():
            self._update(self.get(tag), size=size)

    def mark(self, tag: str, mark: str) -> None:
        with self._volumes.lock():
            if volume := self.find(tag):
                self._update(volume, mark=mark)

    def release(self, tag: str, note: str) -> None:
        with self._volumes.lock():
            if not (volume := self.find(tag)):
                return
            was = volume.member
            store = (
                was.original_id if was and was.role == Role.MEMBER else None
            )
            self._volumes.save(
                dataclasses.replace(
                    volume, member=None, claim=None, note=note, kept_with=store
                )
            )
        self._exports.restore()

    def reclaim(self, spec: MemberSpec, volume_id: str) -> volumes.Volume:
        with self._volumes.lock():
            if found := self.find(spec.tag):
                return found
            volume = self._volumes.get(volume_id)
            volume.check_unclaimed()
            if volume.url:
                raise errors.Conflict(
                    f'volume {volume.name} is an existing LUN, which can only '
                    'be the first member; adopt that instead'
                )
            if snapshots.Snapshots(self._layout).paths(volume.id):
                raise errors.Conflict(
                    f'volume {volume.name} has snapshots, which a member '
                    'cannot have; adopt that volume instead'
                )
            member = volumes.Membership(
                tag=spec.tag,
                role=spec.role,
                original_id=spec.original_id,
                size=self._volumes.size(volume) or 0,
                whole=True,
                made=True,
            )
            volume = dataclasses.replace(
                volume, member=member, note=None, kept_with=None
            )
            self._volumes.save(volume)
            return volume

    def delete(self, tag: str) -> None:
        with self._volumes.lock():
            if not (volume := self.find(tag)):
                return
            self._volumes.destroy(volume)
        self._exports.restore()

    def _enter(self, spec: MemberSpec) -> volumes.Volume:
        """List a member before its file is made, so that no crash leaks it."""
        original = self._volumes.get(spec.original_id)
        shape = self._shape(original)
        volume = volumes.Volume(
            id=str(uuid.uuid4()),
            name=spec.name(original.name),
            member=volumes.Membership(
                tag=spec.tag,
                role=spec.role,
                original_id=original.id,
                size=spec.size or shape.size,
                whole=spec.size is None,
            ),
            block_size=shape.block_size,
        )
        with self._volumes.lock():
            self._volumes.check_name(volume.name)
            if os.path.lexists(path := self._volumes.path(volume)):
                raise backends.in_the_way(path)
            self._volumes.save(volume)
        return volume

    def _create_file(
        self, spec: MemberSpec, volume: volumes.Volume, size: int
    ) -> None:
        """Use the back end that suits best, of those that work."""
        present = filter(backends.Backend.is_present, self._backends.all())
        roomiest = sorted(present, key=backends.Backend.free, reverse=True)
        left = {backend.name: backend for backend in roomiest}
        path = self._volumes.path(volume)
        while len(left) > 1:
            backend = left.pop(spec.choose(left))
            with contextlib.suppress(OSError, errors.StormError):
                self._backends.create_file(backend, path, size)
                return
        self._backends.create_file(left.popitem()[1], path, size)

    def _shape(self, original: volumes.Volume) -> luns.Shape:
        """Go by the other copies if the original is lost, or is far away."""
        shapes = [
            luns.Shape(each.member.size, each.block_size)
            for each in self._volumes.members_of(original.id)
            if each.member and each.member.whole
        ]
        if not shapes or self._volumes.size(original):
            shapes.append(self._measure(original))
        return max(shapes)

    def _measure(self, original: volumes.Volume) -> luns.Shape:
        if original.url:
            return luns.measure(original.url, original.binding_id)
        size = self._volumes.path(original).stat().st_size
        return luns.Shape(size, original.block_size)

    def _update(
        self, volume: volumes.Volume, **changes: Any
    ) -> volumes.Volume:
        assert volume.member
        member = dataclasses.replace(volume.member, **changes)
        volume = dataclasses.replace(volume, member=member)
        self._volumes.save(volume)
        return volume
