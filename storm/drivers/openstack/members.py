"""A binding's copies, witnesses and store members, in Cinder.

StorM's user creates each, and ``storm.cinder`` gives it to the tenant.
"""

from collections.abc import Iterator
import hashlib
import json
from typing import Any

from oslo_utils import units

from storm.cinder import protocol
from storm.drivers import errors
from storm.drivers import volume
from storm.drivers.openstack import cinder

#: The extra spec that names the type of the members of a type's volumes.
MEMBER_TYPE = 'storm:copy_type'
#: The values of ``protocol.PLACEMENT``, in the order in which they are tried.
_PLACEMENTS = _BESIDE, _APART, _ANYWHERE = 'beside', 'apart', 'anywhere'
_BUSY = ('creating', 'extending', 'backing-up')
_MAX_DESCRIPTION = 255


class Members(cinder.Driver):
    @cinder.failures()
    def backend_of(self, volume_id: str) -> str:
        if pool := _pool(self._require(volume_id)):
            return _backend(pool)
        raise errors.Busy('the volume has no back end yet')

    @cinder.failures(400, 403, 413)
    def make_member(self, spec: volume.MemberSpec) -> volume.Member:
        found = self._member(spec.tag)
        tried = None
        if found and _found_no_place(found):
            tried = found.metadata[protocol.PLACEMENT]
            self._own().volumes.delete(found)
            found = None
        return _describe(found or self._create_member(spec, tried), spec.tag)

    @cinder.failures()
    def find_member(self, tag: str) -> volume.Member | None:
        found = self._member(tag)
        return _describe(found, tag) if found else None

    @cinder.failures()
    def list_members(
        self, project_id: str, original_id: str
    ) -> list[volume.Member]:
        # Another tenant can make its own members name any original.
        projects = project_id, self._session.get_project_id()
        found = {
            each.id: each
            for key in (protocol.ORIGINAL, protocol.MEMBER_OF)
            for each in self._search(key, original_id)
            if each.to_dict()[cinder.PROJECT] in projects
        }
        if not found:
            self._check_nothing_is_hidden()
        return [
            _describe(each, each.metadata.get(protocol.TAG, ''))
            for each in found.values()
            if each.status != 'deleting'
        ]

    @cinder.failures()
    def mark_member(self, tag: str, mark: str) -> None:
        if found := self._member(tag):
            self._own().volumes.set_metadata(found, {protocol.MARK: mark})

    @cinder.failures()
    def connect_member(self, tag: str, initiator: str) -> volume.Connection:
        found = self._usable(tag)
        connector = protocol.naming_member(tag) | {'initiator': initiator}
        answer = self._ask_wrapper(found.id, connector)
        too_old = answer.get('revision', 0) < protocol.STORES_SINCE
        if too_old and is_part(found):
            raise errors.Refused(
                f'the back end of volume {found.name} runs an earlier release '
                'of StorM, which cannot guard a store; ask the operator to '
                'upgrade it'
            )
        return volume.Connection(**answer['export'])

    @cinder.failures(403, 413)
    def grow_member(self, tag: str, size: int | None = None) -> bool:
        found = self._usable(tag)
        wanted = _gibibytes(size) if size else self._original(found).size
        if found.status == 'error_extending':
            # Its data is whole, and Cinder would refuse another attempt.
            self._own().volumes.reset_state(found, 'available')
            raise errors.Refused(f'Cinder could not extend {found.name}')
        if found.size < wanted and found.status == 'available':
            self._own().volumes.extend(found, wanted)
        return bool(found.size >= wanted and found.status != 'extending')

    @cinder.failures()
    def release_member(self, tag: str, note: str) -> None:
        found = self._member(tag)
        if found is None or found.status == 'deleting':
            return
        if found.status == 'creating':
            raise errors.Busy(f'volume {found.name} is creating')
        if protocol.OWNER in found.metadata or not _pool(found):
            # It was never made, so it holds nothing.
            self.delete_member(tag)
            return
        volumes = self._own().volumes
        volumes.update(found, description=note[:_MAX_DESCRIPTION])
        volumes.terminate_connection(found, protocol.naming_member(tag))

    @cinder.failures()
    def kept_with(
        self, project_id: str, volume_id: str
    ) -> list[volume.Volume]:
        listed = self._own().volumes.list(
            search_opts={'all_tenants': True, 'project_id': project_id}
        )
        self._check_nothing_is_hidden()
        kept = {
            each.id: each
            for each in listed
            if protocol.PART_OF in each.metadata and each.status != 'deleting'
        }
        links = [{e.id, e.metadata[protocol.PART_OF]} for e in kept.values()]
        fellows = _linked(volume_id, links) - {volume_id}
        return [cinder.describe(kept[e]) for e in sorted(fellows & set(kept))]

    @cinder.failures()
    def reclaim_member(
        self, spec: volume.MemberSpec, volume_id: str
    ) -> volume.Member:
        found = self._require(volume_id)
        if found.to_dict()[cinder.PROJECT] != spec.project_id:
            raise errors.NotFound(f'there is no volume {volume_id!r}')
        name = found.name or found.id
        if not (protocol.PART_OF in found.metadata or self._member(spec.tag)):
            raise errors.NotFound(f'volume {name} is kept as a part no more')
        connector = protocol.reclaiming(spec.tag, spec.original_id)
        try:
            self._claim(found, connector)
        except errors.Refused as error:
            raise errors.Refused(
                f'its member {name}: {error}. To do without that one, unset '
                f'its property {protocol.PART_OF}'
            ) from error
        return _describe(self._require(volume_id), spec.tag)

    @cinder.failures()
    def delete_member(self, tag: str) -> None:
        for found in self._tagged(tag):
            if found.status in _BUSY:
                raise errors.Busy(f'volume {found.name} is {found.status}')
            if found.status != 'deleting':
                # Its owner may have reserved it, or tried to snapshot it.
                self._own().client.delete(
                    f'/volumes/{found.id}?force=true&cascade=true'
                )

    def _create_member(
        self, spec: volume.MemberSpec, tried: str | None
    ) -> Any:
        model = self._get(spec.original_id) or self._require(
            spec.like or spec.original_id
        )
        type_id = self._member_type(model)
        placement, pools = next(self._placements(spec, type_id, tried))
        # The hints that name volumes see only those of the caller's project.
        query = json.dumps(['in', '$backend_id', *pools])
        return self._own().volumes.create(
            _gibibytes(spec.size) if spec.size else model.size,
            name=spec.name(model.name or ''),
            description=f'A {spec.role} of volume {spec.original_id}, '
            'which StorM keeps. Leave its properties as they are.',
            volume_type=type_id,
            availability_zone=model.availability_zone,
            scheduler_hints={'query': query} if pools else None,
            metadata={
                protocol.TAG: spec.tag,
                protocol.ROLE: spec.role,
                protocol.ORIGINAL: spec.original_id,
                protocol.OWNER: spec.project_id,
                protocol.PLACEMENT: placement,
            },
        )

    def _member_type(self, model: Any) -> str:
        types = self._own().volume_types
        kind = types.get(model.volume_type_id)
        if not (wanted := kind.extra_specs.get(MEMBER_TYPE)):
            return str(kind.id)
        for each in types.list(is_public=None):
            if wanted in (each.id, each.name):
                if protocol.is_chainable(each.extra_specs):
                    return str(each.id)
        raise errors.Refused(
            f'the {MEMBER_TYPE} of volume type {kind.name!r} names no '
            'chainable type'
        )

    def _placements(
        self, spec: volume.MemberSpec, type_id: str, tried: str | None
    ) -> Iterator[tuple[str, list[str]]]:
        """Give the pools that are left to try, from the best to any."""
        _, answer = self._own().client.get(
            f'/scheduler-stats/get_pools?volume_type={type_id}'
        )
        pools = [each['name'] for each in answer['pools']]
        shares = {p: [*spec.apart_from].count(_backend(p)) for p in pools}
        suitable = {
            _BESIDE: [p for p in pools if _backend(p) == spec.beside],
            _APART: [p for p in pools if shares[p] == min(shares.values())],
        }
        first = _PLACEMENTS.index(tried) + 1 if tried else 0
        for placement in _PLACEMENTS[first:-1]:
            if suitable[placement]:
                yield placement, suitable[placement]
        yield _ANYWHERE, []

    def _original(self, member: Any) -> Any:
        if original_id := member.metadata.get(protocol.ORIGINAL):
            return self._require(original_id)
        raise errors.Refused(
            f'volume {member.name} has lost its property {protocol.ORIGINAL}'
        )

    def _is_member(self, found: Any) -> bool:
        tag = found.metadata.get(protocol.TAG)
        return bool(tag) and any(m.id == found.id for m in self._tagged(tag))

    def _usable(self, tag: str) -> Any:
        found = self._member(tag)
        if found is None:
            raise errors.NotFound(f'there is no member {tag!r}')
        _describe(found, tag).require_ready()
        return found

    def _member(self, tag: str) -> Any:
        # A request that seemed to fail may have made a second one, later.
        return min(
            self._tagged(tag), key=lambda each: each.created_at, default=None
        )

    def _tagged(self, tag: str) -> list[Any]:
        found = self._search(protocol.MEMBER, tag) or self._search(
            protocol.TAG, tag
        )
        if not found:
            self._check_nothing_is_hidden()
        # A property may be all that the others were found by.
        proved = [e for e in found if e.metadata.get(protocol.MEMBER) != tag]
        return proved or found

    def _search(self, key: str, value: str) -> list[Any]:
        """Find the volumes of StorM's making that have an entry.

        Cinder looks among admin metadata too, which it never shows. A
        property proves less: a tenant can write one, or restore it from a
        backup.
        """
        listed = self._own().volumes.list(
            search_opts={'all_tenants': True, 'metadata': {key: value}}
        )
        own = self._session.get_user_id()
        return [
            each
            for each in listed
            if key not in each.metadata or each.user_id == own
        ]


def is_part(member: Any) -> bool:
    """Tell a member of a store from a copy or a witness."""
    return bool(member.metadata.get(protocol.ROLE) == protocol.STORE_MEMBER)


def _gibibytes(size: int) -> int:
    return int(-(-size // units.Gi))


def _linked(start: str, links: list[set[str]]) -> set[str]:
    """Follow links both ways: an adoption that failed leaves two names."""
    reached = {start}
    while more := {n for e in links if e & reached for n in e} - reached:
        reached |= more
    return reached


def _pool(found: Any) -> str | None:
    fields = found.to_dict()
    pool: str | None = fields.get('cluster_name') or fields.get(cinder.HOST)
    return pool


def _backend(pool: str) -> str:
    """Name a pool's back end, without showing a tenant the cloud's hosts."""
    digest = hashlib.sha256(pool.partition('#')[0].encode())
    return f'backend-{digest.hexdigest()[:8]}'


def _found_no_place(found: Any) -> bool:
    """Tell whether the scheduler failed, and might not with more to choose."""
    return (
        found.status == 'error'
        and not _pool(found)
        and found.metadata.get(protocol.PLACEMENT) in (_BESIDE, _APART)
    )


def _failure(found: Any) -> str | None:
    if found.status not in ('error', 'error_deleting'):
        if protocol.OWNER in found.metadata:
            return "its back end does not run this release of StorM's manager"
        return None
    if not _pool(found):
        return 'Cinder found no back end with room for it'
    _, _, refusal = found.metadata.get(protocol.REFUSED, '').partition(' ')
    if refusal.startswith('create: '):
        return str(refusal.removeprefix('create: '))
    return f'its status in Cinder is {found.status}'


def _describe(found: Any, tag: str) -> volume.Member:
    reason = None
    if found.status == 'creating' or _found_no_place(found):
        state = volume.MemberState.CREATING
    elif found.status == 'deleting':
        state = volume.MemberState.DELETING
    elif reason := _failure(found):
        state = volume.MemberState.FAILED
    else:
        state = volume.MemberState.READY
    pool = _pool(found)
    return volume.Member(
        id=found.id,
        name=found.name or '',
        tag=tag,
        role=found.metadata.get(protocol.ROLE, ''),
        state=state,
        backend=_backend(pool) if pool else None,
        reason=reason,
        mark=found.metadata.get(protocol.MARK),
    )
