"""A real data set: one disk with several Debian root file systems on it."""

import pathlib
import shutil

import harness
from harness import cache

#: A release, and what is installed beside its essential packages.
_SYSTEMS = (
    ('bookworm', 'iproute2'),
    ('bookworm', 'iproute2,open-iscsi,openssh-server,python3,udev'),
    ('trixie', 'iproute2'),
)
#: Each is a file system of its own, so only the files' content is the same.
_COPIES = 2
_FILE_SYSTEM = 320 * harness.MIB


def _build(directory: pathlib.Path) -> None:
    disk, root = directory / 'disk', directory / 'root'
    with disk.open('wb') as image:
        image.truncate(len(_SYSTEMS) * _COPIES * _FILE_SYSTEM)
    for number, (release, packages) in enumerate(_SYSTEMS):
        harness.run(
            *('mmdebstrap', '--variant=essential', f'--include={packages}'),
            *('--dpkgopt=force-unsafe-io', release, root),
            timeout=1800,
        )
        for copy in range(_COPIES):
            offset = (copy * len(_SYSTEMS) + number) * _FILE_SYSTEM
            harness.run(
                *('mke2fs', '-qF', '-t', 'ext4', '-b', 4096, '-d', root),
                *('-E', f'offset={offset},nodiscard', disk),
                _FILE_SYSTEM // 4096,
                timeout=600,
            )
        shutil.rmtree(root)


def disk() -> pathlib.Path:
    """The first call builds it, and must be outside any private network."""
    source = pathlib.Path(__file__)
    return cache.cached('debian-roots', [source], _build) / 'disk'
