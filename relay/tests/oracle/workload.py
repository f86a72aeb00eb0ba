"""Seeded random operations on a mounted file system, kept in a model."""

import contextlib
import errno
import mmap
import os
import random

from oracle import model as modelling
from oracle import syscalls

KIB, MIB = 1 << 10, 1 << 20
#: The file system grows to about this many files, and then churns.
FILES, DIRECTORIES = 1500, 80
FAR = 1 << 40

ODD_NAMES = [
    b' ',
    b'a b\tc',
    b'line\nbreak',
    b'"quote\\',
    b'\x1b[31m',
    b'\xff\xfe',
    b'\xc3',
    'é文🙂'.encode(),
    b'...',
    b'-rf',
    b'*?[',
    b'%s%n',
]

#: How often each operation is chosen. Some make many in a row.
WEIGHTS = {
    'create': 150,
    'create_unnamed': 5,
    'make_directory': 20,
    'symlink': 20,
    'make_fifo': 5,
    'link': 30,
    'unlink': 80,
    'unlink_open': 10,
    'use_unlinked': 15,
    'remove_directory': 8,
    'rename': 60,
    'rename_over': 30,
    'rename_directory': 15,
    'exchange': 10,
    'append': 80,
    'overwrite': 80,
    'rewrite': 20,
    'write_far': 10,
    'write_direct': 10,
    'write_mapped': 5,
    'truncate': 40,
    'preallocate': 20,
    'punch': 25,
    'zero': 10,
    'shift': 8,
    'chmod': 30,
    'chown': 20,
    'set_xattr': 30,
    'remove_xattr': 10,
    'set_flag': 5,
    'backdate': 5,
    'fsync': 8,
    'scatter': 0.3,
    'fill_directory': 0.4,
    'empty_directory': 0.4,
}


class Workload:
    """Each method in WEIGHTS does one thing, and tells the model."""

    def __init__(self, disk, seed):
        self.disk = disk
        self.root = bytes(disk.root)
        self.random = random.Random(seed)
        self.block = os.statvfs(self.root).f_bsize
        self.model = modelling.Model()
        self.count = 0
        self._unlinked = []
        # Far from every time that a clock shows, and ever further.
        self._past = 1_000_000_000
        for name in os.listdir(self.root):
            self._record('directory', self.model.root, name)
        self.model.end_round()

    def run(self, count):
        """Do at least *count* operations on a file system that is synced."""
        goal = self.count + count
        if self.model.named['file']:
            self.read()
        while self.count < goal:
            [name] = self.random.choices(list(WEIGHTS), WEIGHTS.values())
            if len(self.model.files) > FILES and name == 'create':
                name = 'unlink'
            if len(self.model.named['file']) < 5:
                name = 'create'
            getattr(self, name)()

    def close(self):
        while self._unlinked:
            os.close(self._unlinked.pop()[1])

    # Choices

    def _file(self, *kinds):
        """Half of the time a young one, so that operations meet."""
        kind = self.random.choice(kinds or ['file'])
        files = self.model.named[kind] or self.model.named['file']
        young = self.random.random() < 0.5
        return self.random.choice(files[-10:] if young else files)

    def _any_name(self):
        file = self._file('file', 'file', 'file', 'symlink', 'fifo')
        return file, *self.random.choice(file.names)

    def _directory(self):
        return self.random.choice(
            [self.model.root, *self.model.named['directory']]
        )

    def _new_name(self, directory=None, longest=255):
        directory = directory or self._directory()
        while True:
            # Few enough that names which have gone come back.
            name = b'%d' % self.random.randrange(30)
            style = self.random.random()
            if style < 0.15:
                name = self.random.choice(ODD_NAMES)
            elif style < 0.25:
                name = name.ljust(self.random.randint(1, longest), b'x')
            elif style < 0.6:
                name = self.random.randbytes(8).hex().encode()
            if name not in self.model.tree[directory.key]:
                return directory, name

    def _length(self):
        most = self.random.choices(
            [60, 200, 5000, 20 * KIB, 200 * KIB], [20, 20, 45, 14, 1]
        )
        # Fewer random bytes than these might equal those that they replace.
        return self.random.randint(8, *most)

    def _offset(self, file):
        """Mostly in or near data, even if the file is largely a hole."""
        if file.state.size > MIB and file.state.blocks:
            block = self.random.choice(sorted(file.state.blocks))
            return block * self.block + self.random.randrange(self.block)
        return self.random.randint(0, file.state.size)

    # Book-keeping

    def _at(self, directory, name):
        return self.root + modelling.join(directory, name)

    def _note(self, file, story, *causes):
        self.count += 1
        deeds = self.model.deeds(file)
        deeds.story.append(story)
        deeds.causes.update(causes)
        return deeds

    def _record(self, kind, directory, name, target=b''):
        self.count += 1
        key = syscalls.identify(self._at(directory, name))
        return self.model.create(key, kind, directory, name, target)

    @contextlib.contextmanager
    def _open(self, file, flags=0):
        descriptor = os.open(self.root + file.path, os.O_RDWR | flags)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def _blocks(self, start, end):
        return range(start // self.block, -(-end // self.block))

    def _resized(self, file, size):
        """The kernel clears the rest of the last block, old and new."""
        for end in {file.state.size, size} if size != file.state.size else ():
            self.model.deeds(file).touched.append((end, end + 1))
        file.state.size = size

    def _wrote(self, file, offset, length, how='write'):
        end = offset + length
        deeds = self._note(file, (how, offset, length), 'write')
        deeds.touched.append((offset, end))
        deeds.written.update(self._blocks(offset, end))
        file.state.blocks.update(self._blocks(offset, end))
        self._resized(file, max(file.state.size, end))

    def _dropped(self, file, start, end):
        """Forget the blocks that lie wholly in a range."""
        first, last = -(-start // self.block), end // self.block
        gone = {b for b in file.state.blocks if first <= b < last}
        file.state.blocks -= gone
        self.model.deeds(file).written -= gone

    def _write(self, file, offset, length):
        with self._open(file) as descriptor:
            os.pwrite(descriptor, self.random.randbytes(length), offset)
        self._wrote(file, offset, length)

    def _fallocate(self, file, mode, offset, length):
        """Return whether this file system can do that."""
        with self._open(file) as descriptor:
            try:
                syscalls.fallocate(descriptor, mode, offset, length)
            except OSError as error:
                if error.errno != errno.EOPNOTSUPP:
                    raise
                # By now it may have moved content out of the inode.
                self.model.deeds(file).story.append('refused')
                return False
            size = os.fstat(descriptor).st_size
        story = 'fallocate', mode, offset, length
        self._note(file, story, 'truncate', 'write').touched.append(
            (offset, offset + length)
        )
        self._resized(file, size)
        return True

    def _set(self, file, attribute, value, key=None):
        self._note(file, (attribute, key), attribute)
        file.state.attributes[attribute, key] = value

    def _owned(self):
        file = self._file('file', 'file', 'directory', 'fifo')
        return file, self.root + file.path

    # Names

    def create(self, directory=None, longest=255):
        place = self._new_name(directory, longest)
        os.mknod(self._at(*place))
        file = self._record('file', *place)
        if not directory and self.random.random() < 0.85:
            self._write(file, 0, self._length())

    def create_unnamed(self):
        directory, name = self._new_name()
        data = self.random.randbytes(self._length())
        home = os.open(self.root + directory.path, os.O_RDONLY)
        descriptor = os.open('.', os.O_TMPFILE | os.O_RDWR, 0o600, dir_fd=home)
        os.write(descriptor, data)
        os.link(f'/proc/self/fd/{descriptor}', name, dst_dir_fd=home)
        os.close(descriptor)
        os.close(home)
        self._wrote(self._record('file', directory, name), 0, len(data))

    def make_directory(self):
        if len(self.model.tree) < DIRECTORIES:
            place = self._new_name(longest=30)  # Paths stay below PATH_MAX.
            os.mkdir(self._at(*place))
            self._record('directory', *place)

    def symlink(self):
        place = self._new_name()
        length = self.random.choice([1, 20, 59, 60, 61, 100, 900])
        target = self.random.randbytes(length).hex()[:length].encode()
        os.symlink(target, self._at(*place))
        self._record('symlink', *place, target)

    def make_fifo(self):
        place = self._new_name()
        os.mkfifo(self._at(*place))
        self._record('fifo', *place)

    def link(self):
        file, *old = self._any_name()
        place = self._new_name()
        os.link(self._at(*old), self._at(*place), follow_symlinks=False)
        self.model.link(file, *place)
        self.count += 1

    def unlink(self, *place):
        place = place or self._any_name()[1:]
        os.unlink(self._at(*place))
        self.model.unlink(*place)
        self.count += 1

    def unlink_open(self):
        file = self._file()
        if len(file.names) == 1 and len(self._unlinked) < 20:
            descriptor = os.open(self.root + file.path, os.O_RDWR)
            self._unlinked.append((file, descriptor))
            self.unlink(*file.names[0])

    def use_unlinked(self):
        if not self._unlinked:
            return
        file, descriptor = chosen = self.random.choice(self._unlinked)
        if self.random.random() < 0.5:
            offset, length = self._offset(file), self._length()
            os.pwrite(descriptor, self.random.randbytes(length), offset)
            self._wrote(file, offset, length)
        else:
            self._unlinked.remove(chosen)
            os.close(descriptor)
            self._note(file, 'closed')

    def _empty_directories(self):
        directories = self.model.named['directory']
        return [d for d in directories if not self.model.tree[d.key]]

    def remove_directory(self):
        if empty := self._empty_directories():
            directory = self.random.choice(empty)
            os.rmdir(self.root + directory.path)
            self.model.unlink(*directory.names[0])
            self.count += 1

    def _move(self, old, new):
        os.rename(self._at(*old), self._at(*new))
        if new[1] in self.model.tree[new[0].key]:
            self.model.unlink(*new)
        self.model.link(self.model.detach(*old), *new)
        self.count += 1

    def rename(self):
        _, directory, name = self._any_name()
        stay = self.random.random() < 0.5
        self._move((directory, name), self._new_name(stay and directory))

    def rename_over(self):
        (file, *old), (victim, *new) = self._any_name(), self._any_name()
        if file is not victim:
            self._move(old, new)

    def rename_directory(self):
        moved, new = self._directory(), self._new_name(longest=30)
        empty = self._empty_directories()
        if empty and self.random.random() < 0.3:
            new = self.random.choice(empty).names[0]
        if not new[0].is_within(moved) and new != moved.names[0]:
            self._move(moved.names[0], new)

    def exchange(self):
        kind = self.random.choice(['file', 'directory'])
        one, other = self._file(kind), self._file(kind)
        if one.is_within(other) or other.is_within(one):
            return
        here, there = one.names[0], other.names[0]
        syscalls.exchange(self._at(*here), self._at(*there))
        self.model.detach(*here)
        self.model.link(self.model.detach(*there), *here)
        self.model.link(one, *there)
        self.count += 1

    def fill_directory(self):
        """Enough for a hashed directory to split, and to gain a level."""
        directory = self._directory()
        for _ in range(self.random.randrange(600)):
            self.create(directory)

    def empty_directory(self):
        tree, files = self.model.tree, self.model.files
        largest = max(tree, key=lambda key: len(tree[key]))
        for name, key in list(tree[largest].items()):
            if key not in tree:
                self.unlink(files[largest], name)

    # Content

    def read(self):
        file = self._file()
        offset, length = self._offset(file), self._length()
        self.disk.forget(self.disk.root / os.fsdecode(file.path[1:]))
        with self._open(file) as descriptor:
            length = len(os.pread(descriptor, length, offset))
        deeds = self._note(file, ('read', offset, length), 'read')
        if length:
            wanted = self._blocks(offset, offset + length)
            deeds.read.update(file.state.blocks.intersection(wanted))

    def append(self):
        file = self._file()
        self._write(file, file.state.size, self._length())

    def overwrite(self):
        file = self._file()
        self._write(file, self._offset(file), self._length())

    def rewrite(self):
        file = self._file()
        self.truncate(file, 0)
        self._write(file, 0, self._length())

    def write_far(self):
        """As far as the third level of indirect blocks, and past 32 bits."""
        reach = self.random.choice([MIB, 100 * MIB, 6000 * MIB])
        self._write(self._file(), self.random.randrange(reach), self._length())

    def write_direct(self):
        file = self._file()
        offset = self._offset(file) // mmap.PAGESIZE * mmap.PAGESIZE
        length = self.random.randint(1, 3) * mmap.PAGESIZE
        with mmap.mmap(-1, length) as aligned:
            aligned.write(self.random.randbytes(length))
            with self._open(file, os.O_DIRECT) as descriptor:
                os.pwrite(descriptor, aligned, offset)
        self._wrote(file, offset, length, 'direct')

    def write_mapped(self):
        file = self._file()
        size = file.state.size
        if not 8 <= size < 100 * KIB:
            return
        offset = self.random.randint(0, size - 8)
        with self._open(file) as descriptor, mmap.mmap(descriptor, 0) as pages:
            pages[offset : offset + 8] = self.random.randbytes(8)
        self._wrote(file, offset, 8, 'mapped')
        # The kernel cannot tell which part of a folio was changed.
        self.model.deeds(file).touched.append((0, size))

    def scatter(self):
        """Enough pieces for the tree of extents to gain levels."""
        file = self._file()
        for piece in range(self.random.randrange(450)):
            self._write(file, 2 * piece * mmap.PAGESIZE, 8)

    def truncate(self, file=None, size=None):
        file = file or self._file()
        if size is None:
            larger = file.state.size + self._length()
            size = self.random.choice([0, self._offset(file), larger])
        os.truncate(self.root + file.path, size)
        deeds = self._note(file, ('truncate', size), 'truncate', 'write')
        deeds.touched.append((size, size + 1))
        self._dropped(file, size, FAR)
        self._resized(file, size)

    def preallocate(self):
        file = self._file()
        mode = self.random.choice([0, syscalls.KEEP_SIZE])
        if self._fallocate(file, mode, self._offset(file), 4 * self._length()):
            file.preallocated = True

    def punch(self, mode=syscalls.PUNCH_HOLE):
        file = self._file()
        offset, length = self._offset(file), 2 * self._length()
        if not self._fallocate(file, mode, offset, length):
            return
        end = offset + length
        if mode == syscalls.ZERO_RANGE:
            file.preallocated = True
        elif offset >= file.state.size:
            return
        elif end > file.state.size:
            end = -(-file.state.size // self.block) * self.block
        self._dropped(file, offset, end)

    def zero(self):
        self.punch(syscalls.ZERO_RANGE)

    def shift(self):
        """Cut a range out of a file, or open one up."""
        file, unit = self._file(), 64 * KIB  # No cluster is larger.
        offset = self._offset(file) // unit * unit
        if offset >= file.state.size:
            return
        collapse = offset + unit < file.state.size
        mode = syscalls.COLLAPSE_RANGE if collapse else syscalls.INSERT_RANGE
        if not self._fallocate(file, mode, offset, unit):
            return
        if collapse:
            self._dropped(file, offset, offset + unit)
        first = offset // self.block
        step = (-unit if collapse else unit) // self.block
        deeds = self.model.deeds(file)
        file.state.blocks, deeds.written = (
            {b + step if b >= first else b for b in blocks}
            for blocks in (file.state.blocks, deeds.written)
        )
        deeds.touched.append((offset, FAR))
        deeds.shifts.append((first + max(step, 0), step))

    def fsync(self):
        file = self._file('file', 'file', 'file', 'directory')
        descriptor = os.open(self.root + file.path, os.O_RDONLY)
        self.random.choice([os.fsync, os.fdatasync])(descriptor)
        os.close(descriptor)
        self._note(file, 'fsync')

    # Attributes

    def _inherit(self, file, path):
        """Learn what a file was made with, before that is changed."""
        if ('mode', None) not in file.state.attributes:
            found = os.lstat(path)
            for state in file.state, self.model.deeds(file).before:
                state.attributes['mode', None] = found.st_mode & 0o7777
                state.attributes['owner', None] = found.st_uid
                state.attributes['group', None] = found.st_gid

    def chmod(self):
        file, path = self._owned()
        self._inherit(file, path)
        mode = self.random.randrange(0o2000)
        os.chmod(path, mode)
        self._set(file, 'mode', mode)

    def chown(self):
        file, path = self._owned()
        self._inherit(file, path)
        owner, group = self.random.choices([0, 1000, 70000], k=2)
        os.chown(path, owner, group)
        self._set(file, 'owner', owner)
        self._set(file, 'group', group)

    def set_xattr(self):
        """In the inode, in a block, in a shared block, or in an inode."""
        file, path = self._owned()
        name = f'trusted.{self.random.randrange(3)}'
        length = self.random.choice([4, 4, 40, 250, 5000])
        value = self.random.choice([b'a', b'b']) * length
        try:
            os.setxattr(path, name, value)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.ERANGE):
                raise
            self.model.deeds(file).story.append('refused')
        else:
            self._set(file, 'xattr', value, name)

    def remove_xattr(self):
        file, path = self._owned()
        for name in sorted(os.listxattr(path))[:1]:
            os.removexattr(path, name)
            self._set(file, 'xattr', None, name)

    def set_flag(self):
        file = self._file()
        with self._open(file) as descriptor:
            syscalls.toggle_no_dump(descriptor)
        was = file.state.attributes.get(('flags', None))
        self._set(file, 'flags', None if was else True)

    def backdate(self):
        file, path = self._owned()
        self._past -= 1000
        os.utime(path, (self._past, self._past))
        self._note(file, 'backdate', 'mtime')
