"""The tap in QEMU, on a real Linux guest, with a relay's insight service."""

import collections
import contextlib
import dataclasses
import pathlib
import re
import signal
import tempfile

import pytest

import harness
from harness import emulated
from harness import referee

WAYS = [
    *('small', 'synchronous', 'misaligned', 'vectored', 'direct', 'shared'),
    *('cut', 'named', 'mapped', 'absent', 'sent', 'spliced'),
    *('aio', 'aio-direct', 'uring', 'uring-direct'),
]
#: Their bytes, or their turn, cannot always be seen before they land.
MAY_BE_LATE = {'spliced', 'shared', 'uring'}
SMALL, UNIQUE = 4, 32
COPY = 1 << 3
MKFS = {'ext4': 'mkfs.ext4 -qF -b4096', 'xfs': 'mkfs.xfs -qf'}
GPG = 'gpg --batch --quiet --passphrase x --s2k-count 1024 -z0'
FORGET = 'sync; echo 3 >/proc/sys/vm/drop_caches'

# The root of the tree of processes that is watched.
WATCHED = """\
#!/bin/bash
set -e
cd /mnt/in
eval "$1"
"""


@contextlib.contextmanager
def booted(limits='', **options):
    emulated.prepare()  # A private network has no way to Debian's archive.
    files = {'watched': WATCHED, **referee.programs()}
    with (
        tempfile.TemporaryDirectory() as short,
        harness.private_network(),
        harness.Tgtd(pathlib.Path(short)) as tgtd,
    ):
        socket = f'{short}/tap'
        tap = f'socket={socket}{limits}'
        with emulated.Guest(files, tap, **options) as guest:
            yield Rig(guest, tgtd, socket)


@dataclasses.dataclass
class Rig:
    guest: emulated.Guest
    tgtd: harness.Tgtd
    socket: str

    @contextlib.contextmanager
    def mounted(self, directory, filesystem='ext4', options=''):
        name = f'disk{len(self.tgtd.targets)}'
        volume = self.tgtd.add_target(name, 320 * harness.MIB)
        harness.run(*MKFS[filesystem].split(), volume.path)
        self.referee = referee.Referee(directory)
        services = '--service', f'insight,tap={self.socket}{options}'
        with (
            harness.Relay(
                volume.url, directory, *services, *self.referee.service
            ) as self.relay,
            self.guest.disk(self.relay.url) as device,
        ):
            self.guest.run(f'mount -t {filesystem} {device} /mnt')
            try:
                self.guest.run('mkdir /mnt/in')
                self.wait(lambda: self.status()['tap_connected'])
                yield
            finally:
                self.guest.run('umount /mnt')

    def run(self, command):
        return self.guest.run(f"/job/watched '{command}'")

    def status(self):
        return self.relay.control('status')['insight']

    def wait(self, condition):
        """The tap works only while the guest does."""
        return harness.wait_for(
            lambda: self.guest.run(':') or condition(), 'the tap has told'
        )

    def passages(self, op, label):
        return [
            passage
            for passage in self.referee.passages()
            if (passage.op, passage.label) == (op, label)
        ]

    def expect(self, op, wanted, late=()):
        """Each label's blocks get this class: writes, as they pass."""

        def classes():
            found = collections.defaultdict(set)
            for passage in self.referee.passages():
                if passage.op == op and passage.label in wanted:
                    is_late = op == 'read' or passage.label in late
                    found[passage.label].add(passage.classes[-is_late])
            return found

        goal = {label: {io_class} for label, io_class in wanted.items()}
        with contextlib.suppress(TimeoutError):
            self.wait(lambda: classes() == goal)
        assert classes() == goal

    def blocks_of(self, name):
        table = self.run(f'filefrag -sv -b4096 {name}')
        extents = re.findall(r'\d+: +\d+\.\. *\d+: +(\d+)\.\. *(\d+):', table)
        return {n for a, b in extents for n in range(int(a), int(b) + 1)}

    def deaths(self):
        rows = self.status()['lifetimes']
        causes = 'overwritten', 'truncated', 'deleted'
        return tuple(sum(row[cause] for row in rows) for cause in causes)


@pytest.fixture(scope='module')
def rig():
    with booted(',path=/mnt/in,process=watched') as made:
        yield made


def check_every_way(rig, late=MAY_BE_LATE):
    ways = ' '.join(WAYS)
    rig.run(f'/job/ways write {ways}; {FORGET}; /job/ways read {ways}')
    wanted = dict.fromkeys(WAYS, SMALL)
    rig.expect('write', wanted | {'named': 17}, late)
    rig.expect('read', wanted | {'named': 23})
    others = rig.passages('write', None)
    assert sum(p.classes == [referee.METADATA] for p in others) > 100
    assert rig.status()['tap_lost'] == rig.status()['tap_refusals'] == 0


@pytest.mark.parametrize('filesystem', MKFS)
def test_every_way_to_write_and_read(rig, tmp_path, filesystem):
    with rig.mounted(tmp_path, filesystem):
        check_every_way(rig)
        rig.run('/job/mail . 40 4 5; sync')
        rig.expect('write', {'mail': SMALL})


def test_sizes_overrides_and_limits(rig, tmp_path):
    sizes = {'one': 1 << 20, 'two': 2 << 20, 'five': 5 << 20, 'ten': 10 << 20}
    with rig.mounted(tmp_path, options=',class=9:/in/*.db'):
        for name, size in (sizes | {'a.db': 5000}).items():
            rig.run(f'/job/ways make {name} {size}')
        rig.run('cd ..; /job/ways make elsewhere 5000')
        rig.guest.run('cd /mnt/in; /job/ways make stranger 5000')
        # It starts once its parent has gone.
        rig.run(
            'mkfifo go done; (read <go; /job/ways make orphan 5000; >done) &'
        )
        rig.guest.run('cd /mnt/in; echo >go; cat done; sync')
        rig.expect(
            'write',
            {'one': 3, 'two': 2, 'five': 1, 'ten': 0, 'a.db': 9}
            | {'orphan': SMALL}
            | dict.fromkeys(['elsewhere', 'stranger'], referee.METADATA),
        )


def test_copying_and_encrypting(rig, tmp_path):
    copies = {
        'cp': 'cp cp cp.2',
        'dd': 'dd if=dd of=dd.2 bs=5000 status=none',
        'tee': 'tee <tee >tee.2',
    }
    with rig.mounted(tmp_path):
        for name, command in copies.items():
            rig.run(f'/job/ways make {name} 1000000; {FORGET}')
            rig.run(f'{command}; sync')
            reads = rig.passages('read', name)
            assert len(rig.passages('write', name)) == 2 * len(reads) == 490
            assert reads[-1].hints & COPY
        rig.expect('write', dict.fromkeys(copies, SMALL))

        rig.run(f'/job/ways make plain 99000; {GPG} -c plain; sync')
        rig.run(f'{GPG} -o plain.2 -d plain.gpg; sync')
        unique = {
            passage.block
            for passage in rig.referee.passages()
            if passage.classes[0] == UNIQUE
        }
        assert unique == rig.blocks_of('plain.gpg') and len(unique) == 25
        rig.expect('write', {'plain': SMALL})


def test_lifetimes(rig, tmp_path):
    with rig.mounted(tmp_path):
        rig.run(
            'mkdir d; ln -s d link; for f in a b c d/e f g; do '
            'printf %1000s >$f; done; '
            'printf x 1<>a; printf x >>a; '  # 1 is overwritten.
            'truncate -s 980 b; : >c; '  # 1020 are truncated.
            'rm link/e; mv f g; ln g h; rm g h'  # 3000 are deleted.
        )
        rig.wait(lambda: rig.deaths()[2] >= 3000)
        assert rig.deaths() == (1, 1020, 3000)


@pytest.mark.thorough
def test_the_guest_writes_a_mapping_out_by_itself(rig, tmp_path):
    with rig.mounted(tmp_path):
        rig.run('/job/ways write mapped')
        synced = len(rig.passages('write', 'mapped'))
        rig.wait(lambda: len(rig.passages('write', 'mapped')) > synced)
        rig.expect('write', {'mapped': SMALL})


@pytest.mark.thorough
def test_a_relay_that_has_stopped_does_not_stop_the_guest(rig, tmp_path):
    """With these long paths, the tap has more to say than it can keep."""
    deep = '/'.join(['d' * 250] * 15)
    with rig.mounted(tmp_path):
        rig.run(f'mkdir -p {deep}; echo >{deep}/x; sync')
        rig.relay.process.signal(signal.SIGSTOP)
        try:
            rig.run(f'for i in {{1..2000}}; do echo $i; done 1<>{deep}/x')
        finally:
            rig.relay.process.signal(signal.SIGCONT)
        rig.wait(lambda: rig.status()['tap_lost'])
        rig.run('/job/ways make afterwards 5000; sync')
        rig.expect('write', {'afterwards': SMALL})
        assert rig.status()['tap_refusals'] == 0


@pytest.mark.thorough
def test_files_of_a_container(tmp_path):
    with booted() as rig, rig.mounted(tmp_path):
        rig.guest.run(
            'cd /mnt; mkdir lower upper work; mount -t overlay overlay '
            '-o lowerdir=lower,upperdir=upper,workdir=work in'
        )
        try:
            rig.run('/job/ways write small misaligned mapped; sync')
        finally:
            rig.guest.run('umount /mnt/in')
        rig.expect(
            'write', dict.fromkeys(['small', 'misaligned', 'mapped'], SMALL)
        )


@pytest.mark.thorough
def test_two_processors_and_isolated_page_tables(tmp_path):
    with (
        booted(
            options=['-smp', '2'],
            kernel_arguments='mitigations=auto pti=on',
            memory='5G',
        ) as rig,
        rig.mounted(tmp_path),
    ):
        rig.guest.run('grep -qw pti /proc/cpuinfo')
        check_every_way(rig, late=WAYS)


@pytest.mark.thorough
def test_lost_translations_and_a_new_boot(tmp_path):
    """With so little room, QEMU often throws its translations away."""
    with booted(
        emulator='tcg,tb-size=32', options=['-action', 'reboot=reset']
    ) as rig:
        with rig.mounted(tmp_path):
            check_every_way(rig)
        rig.guest.run('rm -r /job; sync; echo b >/proc/sysrq-trigger')
        with rig.mounted(tmp_path, 'xfs'):
            check_every_way(rig)
        assert rig.guest.process.output.count('storm-tap: watching') == 2


@pytest.mark.parametrize(
    'options, words',
    [('', 'give socket=PATH'), (',socket=s,path=x', 'path=x: give a plain')],
)
def test_qemu_ends_on_a_wrong_option(rig, options, words):
    plugin = f'{emulated.tap_build()}/storm-tap.so{options}'
    result = harness.run(
        *(emulated.qemu(), '-machine', 'none', '-display', 'none'),
        *('-plugin', plugin),
        check=False,
    )
    assert result.returncode != 0
    assert f'storm-tap: {words}' in result.stderr
