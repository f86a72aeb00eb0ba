"""The last wanted state, kept so that the agent can restart alone."""

import dataclasses
import json
import pathlib

from storm.common import files
from storm.rpc import box


class Store:
    """Keeps the state in memory-backed storage, and its generation on disk.

    The state holds keys and is of no use without them, so none of it reaches
    the disk. After a reboot the box serves nothing, but still knows which
    generations are too old.
    """

    def __init__(
        self, state_dir: pathlib.Path, runtime_dir: pathlib.Path
    ) -> None:
        self._generation = state_dir / 'generation.json'
        self._wanted = runtime_dir / 'wanted.json'

    def load(self) -> box.Wanted:
        wanted = box.Wanted()
        if self._wanted.exists():
            wanted = box.Wanted.from_dict(
                json.loads(self._wanted.read_bytes())
            )
        if self._generation.exists():
            record = json.loads(self._generation.read_bytes())
            box.check_version(record, str(self._generation))
            newest = max(wanted.generation, record['generation'])
            wanted = dataclasses.replace(wanted, generation=newest)
        return wanted

    def save(self, wanted: box.Wanted) -> None:
        record = {'version': box.VERSION, 'generation': wanted.generation}
        files.replace(self._generation, json.dumps(record).encode())
        files.replace(self._wanted, json.dumps(wanted.to_dict()).encode())
