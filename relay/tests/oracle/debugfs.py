"""What debugfs says about an image, and whether a view agrees."""

import bisect
import collections
import re
import stat
import subprocess

import harness
from oracle import witness

_TYPES = {
    b'regular': stat.S_IFREG,
    b'directory': stat.S_IFDIR,
    b'symlink': stat.S_IFLNK,
    b'FIFO': stat.S_IFIFO,
}
_ENTRY = re.compile(rb'/(\d+)/(\d+)/-?\d+/-?\d+/([^/]*)/\d*/\n')
_INODE = re.compile(
    rb'Type: (\w+) +Mode: +(\d+) +Flags: (\w+)\nGeneration: (\d+).*?'
    rb'User: +(\d+) +Group: +(\d+).*?Size: (\d+).*?Links: (\d+).*?'
    rb'mtime: (\w+)',
    re.DOTALL,
)
_RUN = re.compile(rb'\((\d+)(?:-(\d+))?(\[u\])?\):(\d+)')
_MAP_BLOCK = re.compile(rb'\((?:ETB\d|[DT]?IND)\):(\d+)')


def _ask(image, requests):
    """Return the answer to each request."""
    printed = subprocess.run(
        ['debugfs', '-f', '-', image],
        input=''.join(f'{request}\n' for request in requests).encode(),
        capture_output=True,
        check=True,
    )
    assert printed.stderr.count(b'\n') == 1, printed.stderr  # Its version.
    answers = re.split(rb'(?m)^debugfs: .*\n', printed.stdout)[1:]
    return dict(zip(requests, answers, strict=True))


def _names(image):
    inodes, level = {b'/': 2}, {2: b''}
    while level:
        answers = _ask(image, [f'ls -p -r <{inode}>' for inode in level])
        below = {}
        for home, answer in zip(level.values(), answers.values(), strict=True):
            for inode, mode, name in _ENTRY.findall(answer):
                if int(inode) and name not in (b'.', b'..'):
                    path = home + b'/' + name
                    inodes[path] = int(inode)
                    if stat.S_ISDIR(int(mode, 8)):
                        below[int(inode)] = path
        level = below
    return inodes


class Report:
    """The entry for each path, and the blocks that map files or are free."""

    def __init__(self, image):
        summary = _ask(image, ['stats -h'])['stats -h']
        self.block = int(re.search(rb'Block size: +(\d+)', summary)[1])
        self.clustered = b'Cluster size' in summary
        self.map_blocks = []
        names = _names(image)
        inodes = sorted(set(names.values()))
        answers = _ask(image, [f'stat <{inode}>' for inode in inodes])
        files = {i: self._entry(i, answers[f'stat <{i}>']) for i in inodes}
        self.entries = {path: files[inode] for path, inode in names.items()}
        groups = harness.run('dumpe2fs', image).stdout
        self.free = [
            (int(first), int(last or first))
            for line in re.findall(r'(?m)^  Free blocks: (.*)', groups)
            for first, last in re.findall(r'(\d+)(?:-(\d+))?', line)
        ]

    def _entry(self, inode, answer):
        kind, mode, flags, *numbers, mtime = _INODE.search(answer).groups()
        generation, uid, gid, size, links = map(int, numbers)
        mode = _TYPES[kind] | int(mode, 8)
        info = mode, uid, gid, links, int(flags, 16), size, int(mtime, 16)
        extents = [
            witness.Extent(
                int(first) * self.block,
                int(start) * self.block,
                (int(last or first) - int(first) + 1) * self.block,
                bool(unwritten),
            )
            for first, last, unwritten, start in _RUN.findall(answer)
        ]
        self.map_blocks += map(int, _MAP_BLOCK.findall(answer))
        return witness.Entry(
            (inode, generation), witness.Info(*info), witness.joined(extents)
        )


def _entry_differences(report, entries):
    for path in sorted(report.entries.keys() | entries.keys()):
        ours, theirs = entries.get(path), report.entries.get(path)
        if ours != theirs:
            yield f'{path}:\n  view    {ours}\n  debugfs {theirs}'


def _place_differences(report, places):
    """Check what the view answers when it is asked about blocks."""
    data = collections.defaultdict(list)
    for place in places:
        if place.use == 'data':
            data[place.key].append(place.extent)
    starts = [place.extent.volume_offset for place in places]

    def uses(start, length):
        first = bisect.bisect_right(starts, start) - 1
        last = bisect.bisect_left(starts, start + length)
        return {place.use for place in places[first:last]}

    for key, entry in {e.key: e for e in report.entries.values()}.items():
        found = witness.joined(data.pop(key, []))
        if not stat.S_ISDIR(entry.info.mode):
            if found != entry.extents:
                yield f'{key} is located at {found}, not {entry.extents}'
            continue
        for extent in entry.extents:
            if uses(extent.volume_offset, extent.length) != {'metadata'}:
                yield f'{extent} of {key} is not called metadata'
    for key, extents in data.items():
        yield f'{key} has no name, but is located at {extents}'
    for block in report.map_blocks:
        if uses(block * report.block, report.block) != {'metadata'}:
            yield f'block {block} maps a file, but is not called metadata'
    for first, last in report.free:
        found = uses(first * report.block, (last - first + 1) * report.block)
        if found != {'free'}:
            yield f'blocks {first} to {last} are free, but called {found}'
    # A cluster that is in use may have blocks that hold nothing.
    called_free = sum(p.extent.length for p in places if p.use == 'free')
    free = sum(last - first + 1 for first, last in report.free) * report.block
    if called_free != free and not report.clustered:
        yield f'{called_free} bytes are called free, but {free} are'


def differences(report, entries, places):
    yield from _entry_differences(report, entries)
    yield from _place_differences(report, places)
