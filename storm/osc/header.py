"""A LUKS header backup, rebuilt from the parts of it that StorM keeps."""

import dataclasses
import json
import struct
from typing import Self

from storm import client
from storm import model

#: The most that LUKS2 allows: two copies of its metadata, and its key slots.
MAX_SIZE = (2 * 4 + 128) * 2**20

_START = struct.Struct('>6sHQ')
_MAGIC = b'LUKS\xba\xbe'
_LUKS1_PAYLOAD_SECTORS = struct.Struct('>104xI')
_LUKS2_JSON_START = 4096


class Damaged(Exception):
    pass


@dataclasses.dataclass(frozen=True)
class Backup:
    #: What ``cryptsetup luksHeaderBackup`` would have written.
    image: bytes = dataclasses.field(repr=False)
    version: int
    #: Where the data starts on the volume.
    data_offset: int

    @classmethod
    def from_extents(cls, header: client.Document) -> Self:
        """Check what came from a middle-box, which may have made it up."""
        try:
            image = _assemble(model.Header.from_dict(header))
            return cls(image, *_layout(image))
        except (
            LookupError,
            RecursionError,
            TypeError,
            ValueError,
            struct.error,
        ) as error:
            raise Damaged(str(error)) from error


def _assemble(parts: model.Header) -> bytes:
    if not 0 < parts.size <= MAX_SIZE:
        raise ValueError(f'no LUKS header has {parts.size} bytes')
    image = bytearray(parts.size)
    for extent in parts.extents:
        end = extent.offset + len(extent.data)
        if extent.offset < 0 or end > parts.size:
            raise ValueError('a part of it lies outside it')
        image[extent.offset : end] = extent.data
    return bytes(image)


def _layout(image: bytes) -> tuple[int, int]:
    magic, version, metadata_size = _START.unpack_from(image)
    if magic != _MAGIC or version not in (1, 2):
        raise ValueError('it is not LUKS1 or LUKS2')
    if version == 1:
        (sectors,) = _LUKS1_PAYLOAD_SECTORS.unpack_from(image)
        return version, sectors * 512
    text, _, _ = image[_LUKS2_JSON_START:metadata_size].partition(b'\0')
    offset = str(json.loads(text)['segments']['0']['offset'])
    if not offset.isdecimal():
        raise ValueError('it does not say where the data starts')
    return version, int(offset)
