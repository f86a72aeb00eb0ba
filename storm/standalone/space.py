"""Whether the state directory can still be written to."""

import os
import tempfile

from storm.standalone.layout import Layout

_NEEDED = 1 << 20


def problem(layout: Layout) -> str | None:
    """Try it, since a count of free blocks misses quotas and inodes."""
    for directory in filter(os.path.isdir, (layout.state, layout.volumes)):
        try:
            with tempfile.TemporaryFile(dir=directory) as probe:
                os.posix_fallocate(probe.fileno(), 0, _NEEDED)
        except OSError as error:
            return (
                f'cannot write to {directory}: {error.strerror}. Make room '
                'on its file system; "volume delete" works on a full one.'
            )
    return None
