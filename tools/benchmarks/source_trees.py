"""A real data set: the trees of Linux's source, as Debian has them."""

import json
import pathlib
import shutil
import tarfile

import harness
from harness import cache

#: Debian's package, and the directory that has all the trees.
TOP = 'linux-source-6.1'
#: It is two thirds of the bytes, and an emulated guest unpacks slowly.
_LEFT_OUT = 'drivers'
_BLOCK = 4096


def _build(directory: pathlib.Path) -> None:
    root = directory / 'root'
    harness.run(
        *('mmdebstrap', '--variant=extract', f'--include={TOP}'),
        *('bookworm', root),
        timeout=1800,
    )
    counts = {'names': 0, 'directories': 0, 'bytes': 0}
    with (
        tarfile.open(root / f'usr/src/{TOP}.tar.xz') as whole,
        tarfile.open(
            directory / 'tar', 'w', format=tarfile.GNU_FORMAT
        ) as part,
    ):
        for member in whole:
            if member.name.split('/')[1:2] == [_LEFT_OUT]:
                continue
            content = whole.extractfile(member) if member.isfile() else None
            part.addfile(member, content)
            counts['names'] += 1
            counts['directories'] += member.isdir()
            counts['bytes'] += -(-member.size // _BLOCK) * _BLOCK
    (directory / 'counts').write_text(json.dumps(counts))
    shutil.rmtree(root)


def archive() -> tuple[pathlib.Path, dict[str, int]]:
    """Give a tar file, and its ``names``, ``directories`` and ``bytes``.

    The first call builds it, and must be outside any private network.
    """
    made = cache.cached('source-trees', [pathlib.Path(__file__)], _build)
    return made / 'tar', json.loads((made / 'counts').read_text())
