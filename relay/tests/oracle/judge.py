"""Whether the events of a round tell what was done in it, and nothing else."""

import collections
import dataclasses
import mmap
import re

import harness
from oracle import replay

#: To spare an extent, ext4 writes up to this many zeroes beside a write.
_ZEROED = 32 << 10


@dataclasses.dataclass(frozen=True)
class Traits:
    """What decides which of its writes and reads a file system shows."""

    block: int
    #: It has a journal, whose commits follow the data that they point to.
    ordered: bool
    inline: bool
    #: Data that goes through the journal stays in the cache.
    data_journal: bool

    @classmethod
    def of(cls, image, mount_options):
        words = harness.run('dumpe2fs', '-h', image).stdout
        return cls(
            block=int(re.search(r'Block size: +(\d+)', words)[1]),
            ordered='has_journal' in words
            and 'writeback' not in mount_options,
            inline='inline_data' in words,
            data_journal='data=journal' in mount_options,
        )


class Judge:
    def __init__(self, model, traits):
        self._model, self._traits = model, traits
        self.tree = replay.Tree(model.tree)
        self.counts = collections.Counter()

    def faults(self, done, events):
        """List what is wrong with the events of the round that just ended."""
        self.counts.update(event.type for event in events)
        told = collections.defaultdict(list)
        for event in events:
            told[event.key].append(event)

        def case(key, fault):
            story = done[key].story[-40:] if key in done else 'nothing'
            before = done[key].before.size if key in done else '?'
            return (
                f'{key}: {fault}\n  size before: {before}\n  done: {story}\n'
                f'  told: {told[key][-40:]}'
            )

        for commit in replay.commits(events):
            for step in self.tree.apply(commit):
                if not self._has_cause(step, done.get(step.event.key)):
                    yield case(step.event.key, f'invented: {step.event}')
            for key in self._split_renames(commit):
                yield case(key, 'a rename is told as a delete and a create')
        for key, names in self._model.tree.items():
            if self.tree[key] != names:
                for name, file in names.items() ^ self.tree[key].items():
                    yield case(
                        file, f'the replay is wrong about {name} in {key}'
                    )
        for key, deeds in done.items():
            if deeds.file.names:
                for what in self._untold(deeds, told[key]):
                    yield case(key, f'not told: {what}')

    def _split_renames(self, commit):
        created = {event.key for event in commit if event.type == 'create'}
        return created & {e.key for e in commit if e.type == 'delete'}

    def _has_cause(self, step, deeds):
        event = step.event
        if event.type == 'commit':
            return True
        if not deeds:
            return False
        match event.type:
            case 'create' | 'delete' | 'rename':
                return (
                    (not step.removed or step.removed in deeds.removed)
                    and (not step.added or step.added in deeds.added)
                    and event.target in (b'', deeds.file.target)
                )
            case 'attr':
                return event.attributes and event.attributes <= deeds.causes
            case 'truncate':
                return 'truncate' in deeds.causes
            case 'read':
                # To change a part of a block, the kernel reads the rest.
                return deeds.causes & {'read', 'write'}
            case 'write' | 'zero':
                return self._was_touched(event, deeds)
        return False

    def _was_touched(self, event, deeds):
        page = max(mmap.PAGESIZE, self._traits.block)
        slack = _ZEROED if deeds.file.preallocated else 0
        # Many things make the kernel move content out of the inode.
        moved = [(0, 1)] if self._traits.inline else []
        reached = event.offset
        for start, end in sorted(deeds.touched + moved):
            if start // page * page - slack <= reached:
                reached = max(reached, -(-end // page) * page + slack)
        return reached >= event.offset + event.length

    def _blocks(self, events, kind):
        block = self._traits.block
        return {
            number
            for e in events
            if e.type == kind
            for number in range(
                e.offset // block, -(-(e.offset + e.length) // block)
            )
        }

    def _untold(self, deeds, events):
        before, after = deeds.before, deeds.file.state
        types = {event.type for event in events}
        written = self._blocks(events, 'write')
        if missing := {
            b for b in deeds.written if written.isdisjoint(deeds.numbers_of(b))
        }:
            yield f'the write of blocks {sorted(missing)}'
        if deeds.new:
            creation = next((e for e in events if e.type == 'create'), None)
            if creation and creation.target != deeds.file.target:
                yield 'the target'
            return

        if 'truncate' not in types:
            if after.size < before.size:
                yield f'that it shrank to {after.size}'
            if after.size > before.size and not types & {'write', 'zero'}:
                yield f'that it grew to {after.size}'
            zeroed = self._blocks(events, 'zero')
            if lost := before.blocks - after.blocks - written - zeroed:
                yield f'the loss of blocks {sorted(lost)}'
        changed = {
            key[0]
            for key in before.attributes.keys() | after.attributes.keys()
            if before.attributes.get(key) != after.attributes.get(key)
        }
        for name in changed.difference(*(e.attributes for e in events)):
            yield f'the change of its {name}'
        inline = self._traits.inline and before.size < self._traits.block
        if not (self._traits.data_journal or inline):
            if missing := deeds.read - self._blocks(events, 'read'):
                yield f'the read of blocks {sorted(missing)}'
