"""A tree of names that is kept from events alone."""

import collections

from oracle import model

#: What an event did. Each name is a directory's key and a name in it, or None.
Step = collections.namedtuple('Step', 'event removed added')


def commits(events):
    batch = []
    for event in events:
        batch.append(event)
        if event.type == 'commit':
            yield batch
            batch = []
    yield batch


class Tree:
    def __init__(self, directories):
        #: For the key of each directory, the key of each name in it.
        self._directories = {k: dict(d) for k, d in directories.items()}

    def __getitem__(self, key):
        return self._directories.setdefault(key, {})

    def _resolve(self, event, path):
        directory = model.ROOT
        *way, name = path.split(b'/')[1:]
        for part in way:
            assert part in self[directory], f'{event}: there is no {part}'
            directory = self[directory][part]
        return directory, name

    def _find(self, event, path):
        directory, name = place = self._resolve(event, path)
        found = self[directory].get(name) if name else model.ROOT
        assert found == event.key, f'{event}: that path is {found}'
        return place

    def apply(self, commit):
        """Apply the events of one commit, and return a Step for each."""
        # An old path is from before the commit, and a new one from after it.
        removed, added = {}, {}
        for number, event in enumerate(commit):
            if event.type in ('delete', 'rename'):
                removed[number] = self._find(
                    event, event.old_path or event.path
                )
        for directory, name in removed.values():
            del self[directory][name]
        for number, event in sorted(
            enumerate(commit), key=lambda pair: pair[1].path.count(b'/')
        ):
            if event.type in ('create', 'rename'):
                directory, name = added[number] = self._resolve(
                    event, event.path
                )
                assert name not in self[directory], (
                    f'{event}: the name is taken'
                )
                self[directory][name] = event.key
        for event in commit:
            if event.type in ('truncate', 'attr'):
                self._find(event, event.path)
        return [
            Step(event, removed.get(number), added.get(number))
            for number, event in enumerate(commit)
        ]

    def paths(self, directory=model.ROOT, home=b''):
        for name, key in self._directories.get(directory, {}).items():
            yield home + b'/' + name, key
            yield from self.paths(key, home + b'/' + name)
