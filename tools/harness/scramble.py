"""A harmless stand-in for ransomware.

It scrambles nothing but a scratch tree that it has made itself, and has no
cipher and no key: it writes seeded noise, and can tell what each file held. ::

    tree = scramble.Tree(disk.root, files=100)
    disk.sync()
    tree.scramble('in-place')
    damaged = tree.damaged_on(volume.path)
"""

import gzip
import io
import os
import pathlib
import random
import struct
import tempfile
import time
import zipfile

from harness import process

WAYS = (
    'in-place',
    'copy-then-delete',
    'rename',
    'first-blocks',
    'intermittent',
    'slow',
)
#: What 'copy-then-delete' and 'rename' add to a name.
SUFFIX = '.qz7x'

# e2fsck asks about each loop device that it sees mounted, and one whose writes
# are held may not answer.
_REPLAY = (
    'mount -t tmpfs none /proc && '
    'EXT2FS_NO_MTAB_OK=1 e2fsck -y -E journal_only "$1"'
)
_PER_DIRECTORY = 100
_LANGUAGES = (
    'the of and to in a is that for it as with was on be by at this had not '
    'invoice ledger account balance quarter customer shipment 2026 17.50\n',
    'и в не на что счёт отчёт квартал клиент поставка остаток 2026\n',
    '的 是 在 了 和 发票 账户 余额 季度 客户 货物 报告 合同 。\n',
)


def _size(chance: random.Random) -> int:
    """Mostly a few KiB. One in a hundred is tiny, and one is large."""
    low, high = chance.choices([(3, 5), (5, 15), (17, 20)], [1, 98, 1])[0]
    return int(2 ** chance.uniform(low, high))


def _fill(piece: bytes, size: int) -> bytes:
    return (piece * (size // len(piece) + 1))[:size]


def _text(chance: random.Random, size: int) -> bytes:
    words = chance.choice(_LANGUAGES).split(' ')
    text = ' '.join(chance.choices(words, k=min(size, 9999)))
    return _fill(text.encode(chance.choice(['utf-8'] * 9 + ['utf-16'])), size)


def _source(chance: random.Random, size: int) -> bytes:
    code = pathlib.Path(zipfile.__file__).read_bytes()
    return _fill(code[chance.randrange(len(code) // 2) :], size)


def _rows(chance: random.Random, size: int) -> bytes:
    rows = (f'{n},{chance.random():.4f},item\r\n' for n in range(99))
    return _fill(''.join(rows).encode(), size)


def _table(chance: random.Random, size: int) -> bytes:
    numbers = chance.choices(range(50000), k=999)
    return _fill(struct.pack('<999I', *numbers), size)


def _photo(chance: random.Random, size: int) -> bytes:
    return b'\xff\xd8\xff\xe0\0\x10JFIF\0' + chance.randbytes(size)


def _archive(chance: random.Random, size: int) -> bytes:
    return gzip.compress(_source(chance, 3 * size), compresslevel=1, mtime=0)


def _document(chance: random.Random, size: int) -> bytes:
    parts = {
        '[Content_Types].xml': b'<?xml version="1.0"?><Types/>',
        'word/document.xml': _text(chance, size),
        'word/media/image1.jpeg': _photo(chance, size // 2),
    }
    with zipfile.ZipFile(packed := io.BytesIO(), 'w') as document:
        for name, part in parts.items():
            document.writestr(
                zipfile.ZipInfo(name), part, zipfile.ZIP_DEFLATED
            )
    return packed.getvalue()


_KINDS = {
    'txt': _text,
    'py': _source,
    'csv': _rows,
    'dat': _table,
    'jpg': _photo,
    'gz': _archive,
    'docx': _document,
    'key': random.Random.randbytes,
}


class Tree:
    """A new directory *name* in *parent*, with files of several *kinds*.

    :ivar contents: what each file held, by its path within the tree.
    """

    def __init__(
        self,
        parent: pathlib.Path,
        files: int,
        name: str = 'scratch',
        kinds: tuple[str, ...] = tuple(_KINDS),
        seed: int = 0,
    ) -> None:
        self.root = parent / name
        self.root.mkdir()  # It fails if there is anything of that name.
        self.contents: dict[str, bytes] = {}
        self._chance = random.Random(seed)
        for number in range(files):
            kind = kinds[number % len(kinds)]
            path = f'{number // _PER_DIRECTORY}/file{number}.{kind}'
            size = _size(self._chance)
            self.contents[path] = _KINDS[kind](self._chance, size)
            (self.root / path).parent.mkdir(exist_ok=True)
            (self.root / path).write_bytes(self.contents[path])
        self._whole = list(reversed(self.contents))

    def scramble(
        self,
        way: str,
        files: int | None = None,
        pause: float = 0.25,
        suffix: str = SUFFIX,
    ) -> None:
        """Scramble the next few *files*, or all that are left.

        No way reads a file, or syncs: the kernel writes when it sees fit.
        Under a hold this may block until the writes flow or fail.

        :param pause: the seconds that 'slow' waits after each file.
        """
        if way not in WAYS:
            raise ValueError(f'{way!r} is not one of {", ".join(WAYS)}')
        for _ in self._whole[:files]:
            name = self._whole.pop()
            path, size = self.root / name, len(self.contents[name])
            if way == 'copy-then-delete':
                with open(f'{path}{suffix}', 'xb') as copy:
                    copy.write(self._chance.randbytes(size + 256))
                path.unlink()
            elif way == 'first-blocks':
                self._overwrite(path, [(0, min(size, 1024))])
            elif way == 'intermittent':
                starts = range(0, size, 32)
                self._overwrite(path, [(s, min(16, size - s)) for s in starts])
            else:
                self._overwrite(path, [(0, size)])
            if way == 'rename':
                path.rename(f'{path}{suffix}')
            elif way == 'slow':
                time.sleep(pause)

    def damaged_in(self, root: pathlib.Path) -> list[str]:
        """The files that are missing or altered in a copy at *root*."""
        return [
            name
            for name, content in self.contents.items()
            if not (root / name).is_file()
            or (root / name).read_bytes() != content
        ]

    def damaged_on(self, image: pathlib.Path) -> list[str]:
        """Likewise, for the file system in *image* after a power cut.

        The tree must be at its top. The journal is replayed in a copy.
        """
        with tempfile.TemporaryDirectory(prefix='scramble-') as scratch:
            copy = pathlib.Path(scratch, 'image')
            process.run('cp', '--sparse=always', image, copy)
            process.run('unshare', '--mount', 'sh', '-c', _REPLAY, 'sh', copy)
            dump = f'rdump /{self.root.name} {scratch}'
            process.run('debugfs', '-R', dump, copy)
            return self.damaged_in(pathlib.Path(scratch, self.root.name))

    def _overwrite(
        self, path: pathlib.Path, runs: list[tuple[int, int]]
    ) -> None:
        descriptor = os.open(path, os.O_WRONLY | os.O_NOFOLLOW)
        try:
            for start, length in runs:
                os.pwrite(descriptor, self._chance.randbytes(length), start)
        finally:
            os.close(descriptor)
