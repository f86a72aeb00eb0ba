"""The last wanted state, kept on disk for when no conductor answers.

An old state could reopen a leg or let a fenced box back in. So each state is
saved before the agent acts on it or reports it, and a file that cannot be
brought up to date is removed: what the conductor was told has been closed
stays closed.
"""

import json
import logging
import pathlib

from storm.common import files
from storm.model import steering

LOG = logging.getLogger(__name__)

VERSION = 1


class Memory:
    def __init__(self, directory: pathlib.Path, host: str) -> None:
        self._path = directory / 'wanted.json'
        self._host = host
        self._saved: list[steering.Chain] | None = None
        self._failing = False

    def load(self) -> list[steering.Chain] | None:
        """Return the saved state, or None if there is none to go by."""
        try:
            document = json.loads(self._path.read_bytes())
            if document['version'] != VERSION:
                raise ValueError(
                    f'it is of version {document["version"]}, and this agent '
                    f'reads version {VERSION}'
                )
            if document['host'] != self._host:
                raise ValueError(f'it is for host {document["host"]}')
            return [steering.Chain.from_dict(c) for c in document['chains']]
        except FileNotFoundError:
            return None
        except (OSError, ValueError, LookupError, TypeError) as error:
            LOG.warning('Not using %s: %s', self._path, error)
            return None

    def save(self, chains: list[steering.Chain]) -> None:
        """Leave this state on disk, or none. Fail if an older one stays."""
        if chains == self._saved:
            return
        self._saved = None
        document = {
            'version': VERSION,
            'host': self._host,
            'chains': [chain.to_dict() for chain in chains],
        }
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            files.replace(self._path, json.dumps(document).encode())
        except OSError as error:
            if self._path.exists():
                self._path.unlink()
                files.sync_directory(self._path.parent)
            if not self._failing:
                LOG.warning('Cannot keep %s: %s', self._path, error)
            self._failing = True
        else:
            self._saved, self._failing = chains, False
