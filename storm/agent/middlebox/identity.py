"""The box's certificate and key, as booted with or as last renewed."""

import hashlib
import json
import logging
import pathlib
import threading

from storm.common import files
from storm.pki import tls
from storm.rpc import box

LOG = logging.getLogger(__name__)


class Identity:
    def __init__(self, boot: box.BootData, state_dir: pathlib.Path) -> None:
        self._boot = boot
        self._path = state_dir / 'identity.json'
        self._origin = hashlib.sha256(boot.identity.encode()).hexdigest()
        self._lock = threading.Lock()
        #: For the next connection. Those that are open keep theirs.
        self.context = tls.box_context(boot.authority, self._load())

    def renew(self, identity: str) -> None:
        """Take a new identity, unless it would lock the conductors out."""
        boot = self._boot
        try:
            context = tls.box_context(boot.authority, identity)
            tls.check_box_context(context, boot.authority, boot.box_id)
        except OSError as error:
            raise ValueError(
                f"it is not this box's identity: {error}"
            ) from None
        record = {
            'version': box.VERSION,
            'origin': self._origin,
            'identity': identity,
        }
        with self._lock:
            files.replace(self._path, json.dumps(record).encode())
            self.context = context
        LOG.info('Renewed the certificate')

    def _load(self) -> str:
        if self._path.exists():
            record = json.loads(self._path.read_bytes())
            box.check_version(record, str(self._path))
            # Other boot data is newer than whatever replaced the old.
            if record['origin'] == self._origin:
                return str(record['identity'])
        return self._boot.identity
