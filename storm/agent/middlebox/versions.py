"""The snapshots and clones in the store of a serving relay."""

from collections.abc import Callable
import pathlib

from storm.agent.middlebox import control
from storm.agent.middlebox import errands
from storm.rpc import box

#: How often a listing starts again because the tree has changed meanwhile.
LISTINGS = 5
#: A version's size is a multiple of this, whichever blocks the store has.
SIZE_UNIT = 8192


class Tree:
    """Any thread may use one. Each change is safe to repeat."""

    def __init__(self, directory: pathlib.Path, service: str) -> None:
        self._directory, self._service = directory, service

    def send(self, action: str, *words: object) -> control.Call:
        request = control.for_service(self._service, action, *words)
        return control.Call(self._directory, **request)

    def ask(self, action: str, *words: object) -> control.Reply:
        return self.send(action, *words).reply(box.VERSION_SECONDS)

    def find(self, name: str) -> box.Version | None:
        try:
            return _version(self.ask('version', name))
        except control.Declined:
            return None

    def all(self) -> box.Versions:
        for _ in range(LISTINGS):
            pages = [self.ask('versions')]
            while pages[-1]['next']:
                pages.append(self.ask('versions', pages[-1]['next']))
            if len({page['revision'] for page in pages}) == 1:
                found = (each for page in pages for each in page['versions'])
                return box.Versions(
                    revision=pages[0]['revision'],
                    versions=tuple(map(_version, found)),
                )
        raise control.ControlError('the versions keep changing')

    def snapshot(self, name: str, origin: str) -> box.Version:
        return _version(self.ask('snapshot', name, origin))

    def clone(self, name: str, snapshot: str) -> None:
        # A repeat would be refused once the snapshot has been deleted.
        found = self.find(name)
        if not (found and found.kind is box.VersionKind.VOLUME):
            self.ask('clone', name, snapshot)


class Growth(errands.Errand):
    """Gives the clone of that directory at least so many bytes."""

    def __init__(
        self, directory: pathlib.Path, tree: Callable[[], Tree], size: int
    ) -> None:
        super().__init__(directory)
        self._tree, self._size = tree, size - size % SIZE_UNIT

    def _send(self) -> control.Call | None:
        tree, name = self._tree(), self._directory.name
        if tree.send('version', name).reply()['size'] >= self._size:
            return None
        return tree.send('grow', name, self._size)


def _version(said: control.Reply) -> box.Version:
    return box.Version(
        name=said['name'],
        kind=box.VersionKind(said['kind']),
        parent=said['parent'] or None,
        origin=said['origin'] or None,
        time_ms=said['time'] * 1000,
        size=said['size'],
        generation=said['generation'],
    )
