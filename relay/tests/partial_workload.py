"""Seeded work on files that can be checked after a crash at any point.

Each sector of a file tells which file it is of, where, and which version.
Files move between /keep, which is chosen, and /other, but never from /secret.
"""

import dataclasses
import os
import random
import struct

SECTOR = 512
SECRET = b'never chosen!!!!'
_LABEL = struct.Struct('<4sIII')
_MAX_FILES = 60

WEIGHTS = {
    'create': 20,
    'create_unnamed': 3,
    'append': 20,
    'overwrite': 15,
    'preallocate': 4,
    'rename': 15,
    'move_directory': 6,
    'link': 5,
    'unlink': 8,
    'secret': 12,
    'fsync': 20,
    'sync': 5,
}


def sector(number, index, version):
    label = _LABEL.pack(b'file', number, index, version)
    return label * (SECTOR // len(label))


@dataclasses.dataclass(eq=False)
class Directory:
    name: str
    side: str


@dataclasses.dataclass(eq=False)
class File:
    number: int
    #: Each name is a directory and what it is called there.
    names: list
    versions: list = dataclasses.field(default_factory=list)
    #: What a crash must not take away.
    synced: list = dataclasses.field(default_factory=list)
    is_in_place: bool = False
    has_moved: bool = False


class Workload:
    def __init__(self, disk, seed, preallocates):
        self.disk = disk
        self.random = random.Random(seed)
        self.weights = WEIGHTS | ({} if preallocates else {'preallocate': 0})
        self.files = {}
        self.live = []
        self.count = 0
        self.directories = [
            Directory(f'{side}-{i}', side)
            for side in ('keep', 'other')
            for i in range(3)
        ]
        (disk.root / 'secret').mkdir()
        for directory in self.directories:
            self._path(directory).mkdir(parents=True)
        self.sync()

    def run(self, count):
        for _ in range(count):
            self.count += 1
            [name] = self.random.choices(
                list(self.weights), self.weights.values()
            )
            if len(self.live) > _MAX_FILES:
                name = 'unlink'
            getattr(self, name if self.live else 'create')()

    def _path(self, directory, name=''):
        return self.disk.root / directory.side / directory.name / name

    def _new_name(self, number):
        return self.random.choice(self.directories), f'{number}.{self.count}'

    def _file(self):
        young = self.random.random() < 0.5
        return self.random.choice(self.live[-4:] if young else self.live)

    def _open(self, file):
        return self._path(*file.names[0]).open('r+b', buffering=0)

    def _write(self, file, opened, first, count):
        file.versions[first : first + count] = [self.count] * count
        data = b''.join(
            sector(file.number, index, self.count)
            for index in range(first, first + count)
        )
        if os.pwrite(opened.fileno(), data, first * SECTOR) < len(data):
            raise OSError('a write was cut short')

    def _length(self):
        return self.random.randint(1, self.random.choice([8, 64, 600]))

    def _new_file(self):
        file = File(self.count, [self._new_name(self.count)])
        self.files[file.number] = file
        self.live.append(file)
        return file

    @staticmethod
    def _unsettle(file):
        file.is_in_place, file.has_moved = False, True

    def create(self):
        file = self._new_file()
        with self._path(*file.names[0]).open('xb', buffering=0) as opened:
            self._write(file, opened, 0, self._length())

    def create_unnamed(self):
        file = self._new_file()
        self._unsettle(file)
        descriptor = os.open(self.disk.root, os.O_TMPFILE | os.O_RDWR)
        with open(descriptor, 'r+b', buffering=0) as opened:
            self._write(file, opened, 0, self._length())
            os.fsync(descriptor)
            # With a directory's descriptor, Python follows the link.
            os.link(
                f'/proc/self/fd/{descriptor}',
                self._path(*file.names[0]),
                src_dir_fd=descriptor,
            )

    def append(self):
        file = self._file()
        with self._open(file) as opened:
            self._write(file, opened, len(file.versions), self._length())

    def overwrite(self):
        file = self._file()
        first = self.random.randrange(len(file.versions))
        with self._open(file) as opened:
            self._write(file, opened, first, self._length())

    def preallocate(self):
        file = self._file()
        first, count = len(file.versions), self._length()
        with self._open(file) as opened:
            os.posix_fallocate(opened.fileno(), first * SECTOR, count * SECTOR)
            os.fsync(opened.fileno())
            self._write(file, opened, first, count)

    def rename(self):
        file = self._file()
        self._unsettle(file)
        old, file.names[0] = file.names[0], self._new_name(file.number)
        self._path(*old).rename(self._path(*file.names[0]))

    def move_directory(self):
        directory = self.random.choice(self.directories)
        for file in self.live:
            if any(place is directory for place, _ in file.names):
                self._unsettle(file)
        old = self._path(directory)
        directory.side = 'keep' if directory.side == 'other' else 'other'
        old.rename(self._path(directory))

    def link(self):
        file = self._file()
        self._unsettle(file)
        file.names.append(self._new_name(file.number))
        os.link(self._path(*file.names[0]), self._path(*file.names[-1]))

    def unlink(self):
        file = self.random.choice(self.live)
        self._unsettle(file)
        name = file.names.pop()
        if not file.names:
            self.live.remove(file)
        self._path(*name).unlink()

    def secret(self):
        """Leave secrets in files, and in blocks that are free again."""
        path = self.disk.root / 'secret' / str(self.random.randrange(8))
        with path.open('wb') as opened:
            opened.write(SECRET * (self._length() * SECTOR // len(SECRET)))
            opened.flush()
            if self.random.random() < 0.3:
                os.fsync(opened.fileno())

    def fsync(self):
        file = self._file()
        with self._open(file) as opened:
            os.fsync(opened.fileno())
        file.synced = list(file.versions)
        file.is_in_place |= not file.has_moved

    def sync(self):
        # syncfs does not tell of every failure, and a later fsync does.
        self.disk.sync()
        with (self.disk.root / 'secret' / 'mark').open('wb', 0) as mark:
            mark.write(SECRET)
            os.fsync(mark.fileno())
        for file in self.live:
            file.synced = list(file.versions)
            file.is_in_place, file.has_moved = True, False

    def check(self, root, is_ordered):
        """Check /keep in what a crash has left. Returns how many files it has.

        :param is_ordered: a file never shows what its blocks held before.
        """
        for file in self.live:
            for directory, name in file.names:
                if file.is_in_place and directory.side == 'keep':
                    assert (root / 'keep' / directory.name / name).exists()
        paths = list(root.glob('keep/*/*'))
        for path in paths:
            file = self.files[int(path.name.partition('.')[0])]
            data = path.read_bytes()
            assert len(data) >= len(file.synced) * SECTOR, path
            count = len(data) // SECTOR if is_ordered else len(file.synced)
            for index in range(count):
                found = data[index * SECTOR :][:SECTOR]
                is_synced = index < len(file.synced)
                if not is_synced and found == bytes(SECTOR):
                    continue
                *_, version = _LABEL.unpack_from(found)
                assert found == sector(file.number, index, version), (
                    f'sector {index} of {path}'
                )
                assert not is_synced or version >= file.synced[index], path
        return len(paths)
