"""A relay with a partial copy, and what is left when the original is gone."""

import contextlib
import hashlib
import os
import pathlib
import random
import stat
import tempfile

import layouts

import harness
from harness import mounts

MIB = harness.MIB
KEEP = 'only=/keep'
#: What a copy starts with, so that a block which it lacks is not just zeroes.
JUNK = b'junk' * (MIB // 4)


def noise(seed, size=300_000):
    return random.Random(seed).randbytes(size)


def put(path, data, mode='wb'):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def files_in(directory):
    return {
        str(path.relative_to(directory)): path.read_bytes()
        for path in directory.rglob('*')
        if path.is_file()
    }


class Rig(contextlib.ExitStack):
    """Two stores, a relay and the kernel's ext4. Call it to start each.

    :ivar backend: the URL by which the relay reaches the original.
    :ivar records: the option that says where they are.
    """

    def __init__(self, mib=64, **options):
        super().__init__()
        self.directory = directory = pathlib.Path(
            self.enter_context(tempfile.TemporaryDirectory(dir='/dev/shm'))
        )
        self.enter_context(harness.private_network())
        self.original, self.copy = self.enter_context(
            harness.stores(
                directory,
                2,
                mib * MIB,
                lun_parameters={'thin_provisioning': 1},
                **options,
            )
        )
        self.backend = self.original.volume.url
        self.records = f'state={directory}/state'
        self.offset = 0
        self._serving = self.enter_context(contextlib.ExitStack())

    def service(self, *options):
        return '--service', ','.join([
            'replicate',
            f'name=original,replica={self.copy.volume.url}#copy',
            self.records,
            *options,
        ])  # fmt: skip

    def mkfs(self, options='-t ext4 -b 4096', tree=None, table=None):
        """Make the file system with no relay, perhaps in a partition."""
        path = self.original.volume.path
        runs = [[0, path.stat().st_size]]
        if table:
            [runs] = layouts.partition(path, table).values()
        [[self.offset, size]] = runs
        harness.run(
            *('mke2fs', '-qF', *options.split(), f'-Eoffset={self.offset}'),
            *(('-d', tree) if tree else ()),
            *(path, f'{size // 1024}k'),
        )

    def act(self, action, *options, check=True):
        """Run the relay for an *action* such as --format."""
        return harness.run_relay(
            *action.split(),
            *self.service(*options),
            self.backend,
            check=check,
        )

    def refusal(self, *options, action='--listen 127.0.0.1:3260'):
        result = self.act(action, *options, check=False)
        assert result.returncode != 0
        return result.stderr

    def format(self, *options):
        path = self.copy.volume.path
        path.write_bytes(JUNK * (path.stat().st_size // MIB))
        self.act('--format --force', *options)

    def serve(self, *options, until='in-sync', arguments=()):
        self.relay = self._serving.enter_context(
            harness.Relay(
                self.backend,
                self.directory,
                *arguments,
                *self.service(*options),
            )
        )
        if until:
            self.wait(until)

    def attach(self, queued=False):
        self.disk = self._serving.enter_context(
            harness.Disk(self.relay.url, self.directory, queued)
        )
        return self.disk

    def mount(self, options='defaults', queued=False):
        return self.attach(queued).mount(options, self.offset)

    def start(self, *options):
        """All of the above, in the usual way. Returns the root."""
        self.mkfs()
        self.format(*options)
        self.serve(*options)
        return self.mount()

    def stop(self):
        """Cut the guest's power, and stop the relay if it still runs."""
        self._serving.close()

    def status(self):
        [service] = self.relay.control('status')['services']
        return service

    def copy_status(self):
        [copy] = [c for c in self.status()['copies'] if c['name'] == 'copy']
        return copy

    def wait(self, state):
        harness.wait_for(
            lambda: self.copy_status()['state'] == state, f'it is {state}'
        )

    def wait_reason(self, start):
        harness.wait_for(
            lambda: self.copy_status()['reason'].startswith(start), start
        )

    def states(self):
        """What the events have said of the copy."""
        events = self.relay.events()
        return [e['type'] for e in events if e.get('copy') == 'copy']

    def command(self, action, argument):
        reply = self.relay.control(
            'service', service='replicate', action=action, argument=argument
        )
        assert reply['ok'], reply

    def verify(self, name):
        """Return how many ranges differ."""
        self.command('verify', name)
        harness.wait_for(
            lambda: self.status()['verify_state'] != 'running', 'it is done'
        )
        status = self.status()
        assert status['verify_state'] == 'done', status['verify_reason']
        return status['differences']

    def blank_original(self):
        path = self.original.volume.path
        size = path.stat().st_size
        harness.run('fallocate', '--punch-hole', f'--length={size}', path)

    def destroy_original(self):
        """With no unmount, and no time for the relay to finish anything."""
        self.original.kill()
        self.relay.kill()
        self.stop()
        self.blank_original()

    def check_copy(self, expected, directory='keep'):
        """Destroy the original, and find these files on the copy."""
        self.destroy_original()
        with self.recovered() as root:
            assert files_in(root / directory) == expected

    def copy_bytes(self):
        return self.copy.volume.path.read_bytes()

    def copy_digest(self):
        return hashlib.sha256(self.copy_bytes()).hexdigest()

    @contextlib.contextmanager
    def recovered(self, path=None):
        """Mount the copy, or another image. Then e2fsck must find no fault."""
        root = self.directory / 'recovered'
        root.mkdir(exist_ok=True)
        image = self.directory / 'image'
        path = path or self.copy.volume.path
        harness.run('cp', '--sparse=always', path, image)
        with layouts.loop(image, self.offset) as device:
            with mounts.private_mounts():
                harness.run('mount', '-text4', device, root)
                try:
                    yield root
                finally:
                    harness.run('umount', root)
            result = harness.run('e2fsck', '-fn', device, check=False)
            assert result.returncode == 0, result.stdout


def content_of(path):
    """A digest of each page that is not zeroes. Files may be very sparse."""
    digest = hashlib.sha256()
    with open(path, 'rb', buffering=0) as file:
        descriptor, at = file.fileno(), 0
        with contextlib.suppress(OSError):  # There is no more data.
            while True:
                at = os.lseek(descriptor, at, os.SEEK_DATA) // 4096 * 4096
                if (page := os.pread(descriptor, 4096, at)).strip(b'\0'):
                    digest.update(b'%d:%s' % (at, page))
                at += 4096
    return digest.hexdigest()


def snapshot(root, is_chosen):
    """All that a partial copy must keep, by path."""
    found = {}
    for directory, directories, files in os.walk(root):
        for name in directories + files:
            path = pathlib.Path(directory, name)
            relative, info = path.relative_to(root), path.lstat()
            facts = found[relative] = [info.st_mode, info.st_uid]
            if stat.S_ISLNK(info.st_mode):
                facts.append(os.readlink(path))
                continue
            facts.append({k: os.getxattr(path, k) for k in os.listxattr(path)})
            if stat.S_ISREG(info.st_mode):
                facts.append(info.st_size)
                if is_chosen(relative):
                    facts.append(content_of(path))
    return found
