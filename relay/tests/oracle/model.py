"""What a file system should hold, and what was done to it lately."""

import collections
import copy
import dataclasses

ROOT = (2, 0)


@dataclasses.dataclass
class State:
    """The part of a file whose change calls for an event."""

    size: int = 0
    #: The numbers of the blocks that hold data.
    blocks: set = dataclasses.field(default_factory=set)
    attributes: dict = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(eq=False)
class File:
    #: The inode and its generation.
    key: tuple
    kind: str
    target: bytes = b''
    #: Each is a directory and a name in it.
    names: list = dataclasses.field(default_factory=list)
    state: State = dataclasses.field(default_factory=State)
    preallocated: bool = False

    @property
    def path(self):
        return join(*self.names[0]) if self.names else b''

    def is_within(self, other):
        return self is other or any(d.is_within(other) for d, _ in self.names)


def join(directory, name):
    return directory.path + b'/' + name


@dataclasses.dataclass
class Deeds:
    """What was done to one file in one round."""

    file: File
    before: State
    new: bool = False
    #: The types of event, and the attributes, that have a cause.
    causes: set = dataclasses.field(default_factory=set)
    #: Names, each as the key of a directory and the name in it.
    added: set = dataclasses.field(default_factory=set)
    removed: set = dataclasses.field(default_factory=set)
    #: Ranges of bytes that the kernel had a reason to write.
    touched: list = dataclasses.field(default_factory=list)
    #: Blocks that were written and are still there, and blocks that were read.
    written: set = dataclasses.field(default_factory=set)
    read: set = dataclasses.field(default_factory=set)
    #: For each shift, where the first block that moved came to, and how far.
    shifts: list = dataclasses.field(default_factory=list)
    story: list = dataclasses.field(default_factory=list)

    def numbers_of(self, block):
        """All that a block has had. A write may be told before a shift."""
        yield block
        for first, step in reversed(self.shifts):
            if block >= first:
                block -= step
                yield block


class Model:
    def __init__(self):
        self.root = File(ROOT, 'directory')
        #: For the key of each directory, the key of each name in it.
        self.tree = {ROOT: {}}
        self.files = {ROOT: self.root}
        #: The files that have a name, by kind, to choose from.
        self.named = collections.defaultdict(list)
        self.round = {}

    def deeds(self, file):
        if file.key not in self.round:
            state = file.state
            before = State(
                state.size, set(state.blocks), copy.copy(state.attributes)
            )
            self.round[file.key] = Deeds(file, before)
        return self.round[file.key]

    def end_round(self):
        done, self.round = self.round, {}
        return done

    def create(self, key, kind, directory, name, target=b''):
        file = self.files[key] = File(key, kind, target)
        self.named[kind].append(file)
        if kind == 'directory':
            self.tree[key] = {}
        self.deeds(file).new = True
        self.link(file, directory, name)
        return file

    def link(self, file, directory, name):
        self.tree[directory.key][name] = file.key
        file.names.append((directory, name))
        deeds = self.deeds(file)
        deeds.added.add((directory.key, name))
        deeds.story.append(('named', directory.key, name))

    def detach(self, directory, name):
        """Take a name away from a file that is about to get another."""
        file = self.files[self.tree[directory.key].pop(name)]
        file.names.remove((directory, name))
        deeds = self.deeds(file)
        deeds.removed.add((directory.key, name))
        deeds.story.append(('unnamed', directory.key, name))
        return file

    def unlink(self, directory, name):
        file = self.detach(directory, name)
        if not file.names:
            del self.files[file.key]
            self.tree.pop(file.key, None)
            self.named[file.kind].remove(file)
