"""A tree of names that is kept from events alone."""

import collections
import itertools

from oracle import model

#: What an event did. Each name is a directory's key and a name in it, or None.
Step = collections.namedtuple('Step', 'event removed added')


def _is_access(event):
    return event.type in ('read', 'write', 'zero')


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

    @classmethod
    def of_new_file_system(cls):
        return cls({model.ROOT: {b'lost+found': (11, 0)}})

    def __getitem__(self, key):
        return self._directories.setdefault(key, {})

    def _resolve(self, event, path):
        directory = model.ROOT
        *way, name = path.split(b'/')[1:]
        for part in way:
            assert part in self[directory], f'{event}: there is no {part}'
            directory = self[directory][part]
        return directory, name

    def find(self, event, path):
        """Return the name at a path, which must be one of the event's file."""
        directory, name = place = self._resolve(event, path)
        found = self[directory].get(name) if name else model.ROOT
        assert found == event.key, f'{event}: that path is {found}'
        return place

    def _check_paths(self, events):
        for event in events:
            if event.type in ('truncate', 'attr') or _is_access(event):
                if event.path:
                    self.find(event, event.path)
                else:
                    assert not self._has_name(event.key), f'{event}: no path'

    def _has_name(self, key):
        return any(key in d.values() for d in self._directories.values())

    def apply(self, commit):
        """Apply the events of one commit, and return a Step for each."""
        # An old path is from before the commit, and a new one from after it.
        removed, added = {}, {}
        early = list(itertools.takewhile(_is_access, commit))
        self._check_paths(early)
        for number, event in enumerate(commit):
            if event.type in ('delete', 'rename'):
                removed[number] = self.find(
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
        self._check_paths(commit[len(early) :])
        return [
            Step(event, removed.get(number), added.get(number))
            for number, event in enumerate(commit)
        ]

    def paths(self, directory=model.ROOT, home=b''):
        for name, key in self._directories.get(directory, {}).items():
            yield home + b'/' + name, key
            yield from self.paths(key, home + b'/' + name)
