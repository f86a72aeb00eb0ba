"""A backup of the header that a chain keeps on a volume."""

import base64
from collections.abc import Mapping
import dataclasses
from typing import Any, Self


@dataclasses.dataclass(frozen=True)
class Extent:
    offset: int
    data: bytes = dataclasses.field(repr=False)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Header:
    """The first ``size`` bytes of a volume, less the parts not in use."""

    size: int
    extents: tuple[Extent, ...]

    def to_dict(self) -> dict[str, Any]:
        extents = [
            {'offset': e.offset, 'data': base64.b64encode(e.data).decode()}
            for e in self.extents
        ]
        return {'size': self.size, 'extents': extents}

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        extents = (
            Extent(each['offset'], base64.b64decode(each['data']))
            for each in document['extents']
        )
        return cls(size=document['size'], extents=tuple(extents))
