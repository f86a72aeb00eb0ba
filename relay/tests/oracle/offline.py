"""Seeded random operations by debugfs, for features that a kernel may lack."""

import random

import harness


class Editor:
    """Every name is new, so that each path in an event has one cause."""

    def __init__(self, image, directory, seed):
        self._image = image
        self._random = random.Random(seed)
        self._sources = [
            directory / f'{size}' for size in (0, 30, 3000, 70000)
        ]
        for source in self._sources:
            source.write_bytes(self._random.randbytes(int(source.name)))
        self._directories, self._files, self._count = [''], [], 0

    def run(self, count):
        """Do *count* operations, and return the paths that they name."""
        script = [line for _ in range(count) for line in self._choose()]
        # Marked as in use, half of a change is waited for even if this stalls.
        self._debugfs('set_super_value state 0')
        self._debugfs(*script)
        self._debugfs('set_super_value state 1')
        return {word.encode() for line in script for word in line.split()}

    def _debugfs(self, *lines):
        harness.run(
            *('debugfs', '-w', '-f', '-', self._image), input='\n'.join(lines)
        )

    def _choose(self):
        choose = self._random.choice
        self._count += 1
        home = choose(self._directories)
        new = f'{home}/Näme-{self._count}'
        kind = choose(
            ['write'] * 4 + ['mkdir', 'symlink', 'rm', 'mv', 'change']
        )
        if kind == 'mkdir' and len(self._directories) < 20:
            self._directories.append(new)
            return [f'mkdir {new}']
        if kind == 'symlink':
            return [f'symlink {new} {"t" * choose([5, 100])}']
        if kind in ('write', 'mkdir') or not self._files:
            self._files.append(new)
            return [f'write {choose(self._sources)} {new}']
        old = choose(self._files)
        if kind == 'change':
            change = 'sif {} uid 70000', 'ea_set {} user.a b', 'punch {} 1 3'
            return [choose(change).format(old)]
        self._files.remove(old)
        if kind == 'rm':
            return [f'rm {old}']
        self._files.append(new)
        return [f'expand_dir {home}/', f'ln {old} {new}', f'unlink {old}']
