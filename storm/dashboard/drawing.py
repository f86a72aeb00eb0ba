"""A chain's path, made ready for ``storm/_path.html``."""

from collections.abc import Iterator, Sequence
import dataclasses
from typing import TypeVar

from django import http
from django.utils.translation import gettext as _

from storm.client import path
from storm.dashboard import cloud

P = TypeVar('P', bound=path.Part)

#: Servers or volumes that are drawn. Those with a trouble come first.
_MOST = 6


@dataclasses.dataclass(frozen=True)
class Drawing:
    whole: path.Path
    servers: Sequence[path.Part]
    more_servers: int
    volumes: Sequence[path.Volume]
    more_volumes: int
    #: The parts that have a reason to give, each reason once.
    reasons: Sequence[path.Part]


def of(request: http.HttpRequest, whole: path.Path) -> Drawing:
    volumes = _renamed(request, whole.volumes)
    servers = list(_servers(request, whole))
    drawn_servers, drawn_volumes = _first(servers), _first(volumes)
    parts: list[path.Part] = [*drawn_servers]
    for box in (*whole.boxes, *whole.standby):
        parts += [box, *box.services]
    for volume in drawn_volumes:
        parts += [volume, *volume.stores, *volume.witnesses]
    return Drawing(
        whole=whole,
        servers=drawn_servers,
        more_servers=len(servers) - len(drawn_servers),
        volumes=drawn_volumes,
        more_volumes=len(volumes) - len(drawn_volumes),
        reasons=_causes(parts) or _causes([whole]),
    )


def _causes(parts: Sequence[path.Part]) -> list[path.Part]:
    """Leave out the parts that only pass on another's reason."""
    told: dict[str, path.Part] = {}
    for part in parts:
        if part.reason:
            told.setdefault(part.reason, part)

    def echoes(reason: str, other: str) -> bool:
        preface = reason.removesuffix(f': {other}')
        return preface != reason and ';' not in preface

    return [
        part
        for reason, part in told.items()
        if not any(echoes(reason, other) for other in told)
    ]


def _first(parts: Sequence[P]) -> list[P]:
    if len(parts) > _MOST:
        parts = sorted(parts, key=lambda part: part.health is path.Health.OK)
    return list(parts[:_MOST])


def _renamed(
    request: http.HttpRequest, volumes: Sequence[path.Volume]
) -> list[path.Volume]:
    names: dict[str | None, str] = {}
    for each in volumes:
        found = cloud.volumes(request).get(each.volume_id)
        names[each.binding_id] = found.name if found else each.name
    return [
        dataclasses.replace(
            each,
            name=names[each.binding_id],
            clone_of=names.get(each.store_binding_id),
        )
        for each in volumes
    ]


def _servers(
    request: http.HttpRequest, whole: path.Path
) -> Iterator[path.Part]:
    """StorM knows that a volume is attached, and Cinder knows to what."""
    known = cloud.servers(request) if whole.vms else {}
    volumes = {each.binding_id: each.volume_id for each in whole.volumes}
    seen = set()
    for way_in in whole.vms:
        volume = cloud.volumes(request).get(volumes[way_in.binding_id])
        ids = (
            [each['server_id'] for each in volume.attachments]
            if volume
            else []
        )
        names = {key: known[key].name for key in ids if key in known} or {
            way_in.binding_id: _('the server of %s') % way_in.name
        }
        for key, name in names.items():
            if (key, way_in.state) not in seen:
                seen.add((key, way_in.state))
                yield dataclasses.replace(way_in, name=name)
