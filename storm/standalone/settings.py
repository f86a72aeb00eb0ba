"""What an instance chooses at its first ``up``, and keeps."""

import dataclasses
from typing import Self

from storm.model import errors
from storm.standalone import addresses
from storm.standalone import records
from storm.standalone.layout import Layout


def _file(layout: Layout) -> records.Records:
    return records.Records(layout.state / 'settings.json')


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    subnet: str
    token: str = dataclasses.field(repr=False)
    #: Zero until the daemon has been given one.
    api_port: int = 0

    @classmethod
    def find(cls, layout: Layout) -> Self | None:
        found = _file(layout).read()
        return cls(**found) if found else None

    @classmethod
    def load(cls, layout: Layout) -> Self:
        found = cls.find(layout)
        if found is None:
            raise errors.NotFound(
                f'StorM has never been up in {layout.state}; run '
                '"storm-standalone up", or check --state'
            )
        return found

    @classmethod
    def load_running(cls, layout: Layout) -> Self:
        found = cls.load(layout)
        if not layout.is_up():
            raise errors.Unavailable(
                f'StorM is down in {layout.state}; run "storm-standalone up"'
            )
        return found

    def save(self, layout: Layout) -> None:
        _file(layout).write(dataclasses.asdict(self))

    @property
    def api_url(self) -> str:
        return f'http://127.0.0.1:{self.api_port}'

    @property
    def network(self) -> addresses.StorageNetwork:
        return addresses.StorageNetwork(self.subnet)
