"""Where one standalone instance keeps its files, and what it calls things."""

import hashlib
import os
import pathlib

DEFAULT_STATE_DIR = '/var/lib/storm/standalone'
RUN_ROOT = pathlib.Path('/run/storm-standalone')


class Layout:
    """Paths and names. They all follow from the state directory's path."""

    def __init__(self, state_dir: str | os.PathLike[str]) -> None:
        #: What outlives ``down``.
        self.state = pathlib.Path(state_dir).resolve()
        self.volumes = self.state / 'volumes'
        #: Beside the volumes, so that they can share blocks with them.
        self.snapshots = self.volumes / 'snapshots'
        self.keys = self.state / 'keys'
        self.logs = self.state / 'logs'

        digest = hashlib.sha256(bytes(self.state)).hexdigest()[:8]
        #: The host's interface, and the start of every namespace's name.
        self.name = f'storm-{digest}'
        self.switch_namespace = f'{self.name}-switch'
        self.storage_namespace = f'{self.name}-storage'

        #: A tmpfs from ``up`` to ``down``, for sockets and secrets.
        self.run = RUN_ROOT / digest
        self.ovs = self.run / 'ovs'
        #: A link to the state directory, for programs that would trip over
        #: a comma, a dollar or a question mark in its real path.
        self.state_link = self.run / 'state'

    def key(self, key_ref: str) -> pathlib.Path:
        return self.keys / f'{key_ref}.key'

    def is_up(self) -> bool:
        return os.path.ismount(self.run)
