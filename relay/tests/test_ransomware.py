"""Scrambling on the kernel's ext4 is caught, listed and, if asked, held."""

import concurrent.futures
import contextlib
import json
import os
import time
import types

import incidents
import plugins
import pytest
import tap

import harness
from harness import scramble

ENOUGH = 20
AT_MOST = 30
HOUR_MS = 3600 * 1000


class Guest:
    """A tree on a guarded volume, and programs that a hold may block."""

    def __init__(self, relay, disk, image, pool):
        self.relay, self.disk, self.image = relay, disk, image
        self.start = pool.submit

    def write_out(self):
        """Do now what the kernel would: commit, and only later write data."""
        incidents.commit(self.disk)
        self.disk.sync()

    def attack(self, way, files=None, **how):
        self.tree.scramble(way, files, pause=0, **how)
        self.write_out()

    @contextlib.contextmanager
    def rebooted(self, url):
        """Cut the power, and mount the volume again from *url*."""
        self.disk.cut_power()
        with harness.Disk(url, self.image.parent) as self.disk:
            self.tree.root = self.disk.mount() / self.tree.root.name
            yield

    def assert_nothing_was_lost(self):
        """The volume is sound, and has just what the guest believes it has."""
        copy = self.image.with_name('copy')
        harness.run('cp', '-a', self.tree.root, copy)
        self.disk.unmount()
        harness.run('e2fsck', '-fn', self.image)
        dump = f'rdump /{self.tree.root.name} {self.image.parent}'
        harness.run('debugfs', '-R', dump, self.image)
        harness.run('diff', '-r', copy, copy.with_name(self.tree.root.name))

    def listed(self):
        return {file['path'] for file in incidents.files(self.relay)}

    def damaged(self):
        names = self.tree.damaged_on(self.image)
        return {f'/{self.tree.root.name}/{name}' for name in names}

    def wait_until_listed(self, count):
        harness.wait_for(
            lambda: incidents.status(self.relay)['damaged'] >= count,
            'the list is whole',
        )


@pytest.fixture
def state(tmp_path):
    return tmp_path / 'state'


@pytest.fixture
def guard(attach, state, tmp_path):
    pool = concurrent.futures.ThreadPoolExecutor()
    guests = []

    def start(response, files=150, kinds=None, seed=0, **layout):
        service = f'monitor,ransomware={response},state={state}'
        relay, disk = attach('--service', service, **layout)
        guest = Guest(relay, disk, tmp_path / 'ext4.img', pool)
        guests.append(guest)
        chosen = {'kinds': kinds} if kinds else {}
        guest.tree = scramble.Tree(disk.root, files, seed=seed, **chosen)
        # With data=journal, only the second takes content out of the journal.
        disk.sync()
        disk.sync()
        harness.wait_for(
            lambda: incidents.status(relay)['settled'], 'the tree is in view'
        )
        return guest

    yield start
    for guest in guests:
        guest.disk.cut_power()
    pool.shutdown()


@pytest.mark.parametrize(
    ('way', 'how', 'signals'),
    [
        ('in-place', 'overwritten', {'overwrite'}),
        ('copy-then-delete', 'replaced', {'replace', 'rename'}),
        ('rename', 'renamed', {'overwrite', 'rename'}),
        ('first-blocks', 'overwritten', {'overwrite'}),
        ('intermittent', 'overwritten', {'overwrite'}),
    ],
)
def test_scrambling_makes_one_incident_that_lists_the_files(
    guard, way, how, signals
):
    guest = guard('alert')
    began = time.time() * 1000
    guest.attack(way, 120)
    incident = incidents.wait_for_incident(guest.relay)
    damaged = guest.damaged()
    assert len(damaged) == 120
    harness.wait_for(
        lambda: set(incidents.signals(guest.relay)) >= {'random', 'format'},
        'the content is judged',
    )

    assert guest.listed() == damaged
    assert {file['how'] for file in incidents.files(guest.relay)} == {how}
    assert set(incidents.signals(guest.relay)) == signals | {
        'random',
        'format',
    }
    [alert] = guest.relay.events('alert')
    assert (alert['rule'], alert['incident']) == ('ransomware', incident)
    assert alert['path'] in damaged and not alert['held']
    assert began - 1 <= alert['started_ms'] <= time.time() * 1000


@pytest.mark.parametrize('way', scramble.WAYS)
def test_a_hold_keeps_all_but_a_few_files_whole(guard, way):
    guest = guard('hold')

    def attack():
        for _ in range(50 if way == 'slow' else 1):
            guest.attack(way, 3 if way == 'slow' else None)

    attacker = guest.start(attack)
    incident = incidents.wait_for_incident(guest.relay)
    damaged = guest.damaged()
    assert len(damaged) <= AT_MOST and not attacker.done()
    files = incidents.files(guest.relay)
    assert damaged == {file['path'] for file in files if not file['held']}

    incidents.order(guest.relay, 'release', incident)
    attacker.result(harness.wait.PATIENCE)
    guest.wait_until_listed(150)
    assert guest.listed() == guest.damaged()
    assert len(guest.relay.events('alert')) == 1


@pytest.mark.thorough
@pytest.mark.parametrize('way', scramble.WAYS)
@pytest.mark.parametrize(
    ('seed', 'mkfs', 'mount'),
    [
        (1, '-t ext4', 'defaults'),
        (2, '-t ext4 -O fast_commit', 'nodelalloc,discard'),
        (3, '-t ext4', 'data=writeback,commit=1'),
        (4, '-t ext4', 'data=journal'),
        (5, '-t ext3 -b 1024', 'noatime'),
    ],
)
def test_at_most_30_of_10000_are_lost(guard, way, seed, mkfs, mount):
    guest = guard('hold', 10_000, seed=seed, mib=1024, mkfs=mkfs, mount=mount)
    count = 200 if way == 'slow' else None
    scrambler = guest.start(guest.tree.scramble, way, count, 0.05)

    # A host's own timers may be set to minutes.
    def write_out_meanwhile():
        while not concurrent.futures.wait([scrambler], 1 + seed / 2).done:
            guest.write_out()
        scrambler.result()
        guest.write_out()

    attacker = guest.start(write_out_meanwhile)
    incident = incidents.wait_for_incident(guest.relay)
    damaged = guest.damaged()
    print(f'{way}, {mount}: {len(damaged)} of 10000 files are damaged')
    assert len(damaged) <= AT_MOST
    assert damaged <= guest.listed()

    incidents.order(guest.relay, 'release', incident)
    attacker.result(harness.wait.PATIENCE)
    guest.wait_until_listed(count or 10_000)
    assert guest.listed() == guest.damaged()


def test_an_incident_dates_from_damage_that_proved_nothing(guard):
    guest = guard('alert', kinds=('key', 'txt', 'jpg'))
    guest.attack('slow', 1)
    first_was_over = time.time() * 1000
    assert not incidents.status(guest.relay)['suspect_ms']
    guest.attack('slow', 60)
    assert 0 < incidents.status(guest.relay)['started_ms'] <= first_was_over
    assert guest.listed() == guest.damaged()


def test_evidence_is_found_though_the_ration_of_reads_is_spent(guard):
    guest = guard('alert')
    decoys = scramble.Tree(guest.disk.root, 400, 'decoys', kinds=('key',))
    guest.write_out()
    decoys.scramble('in-place')
    guest.write_out()
    harness.wait_for(lambda: incidents.status(guest.relay)['settled'], 'calm')
    began = incidents.status(guest.relay)['heartbeat']
    harness.wait_for(
        lambda: incidents.status(guest.relay)['heartbeat'] > began + 200,
        'a few reads are earned',
    )
    guest.attack('copy-then-delete')
    assert guest.listed() >= guest.damaged()


def rename_over(path, noise):
    path.with_name('draft').write_bytes(noise)
    path.with_name('draft').rename(path)


def move_to(name_for):
    def move(path, noise):
        name_for(path).write_bytes(noise)
        path.unlink()

    return move


OTHER_WAYS = {
    'truncate': lambda path, noise: path.write_bytes(noise),
    'rename-over': rename_over,
    'swap-suffix': move_to(lambda path: path.with_suffix('.qz7x')),
    'random-name': move_to(lambda p: p.with_name(f'{hash(p):x}.encrypted')),
}


@pytest.mark.parametrize('way', OTHER_WAYS)
def test_other_ways_to_replace_a_file_are_held_too(guard, way):
    guest = guard('hold')

    def attack():
        for name, content in guest.tree.contents.items():
            OTHER_WAYS[way](guest.tree.root / name, os.urandom(len(content)))
        guest.write_out()

    guest.start(attack)
    incidents.wait_for_incident(guest.relay)
    assert len(guest.damaged()) <= AT_MOST


def test_a_familiar_suffix_passes_only_until_the_content_comes(guard):
    guest = guard('alert')
    guest.tree.scramble('copy-then-delete', suffix='.gz')
    incidents.commit(guest.disk)
    assert not incidents.status(guest.relay)['suspect_ms']
    guest.disk.sync()
    guest.wait_until_listed(
        sum(len(c) >= 24 for c in guest.tree.contents.values())
    )


def test_copies_may_be_made_long_before_the_originals_go(guard):
    guest = guard('hold')
    paths = [guest.tree.root / name for name in guest.tree.contents]
    for path in paths:
        path.with_name(f'{path.name}.bin').write_bytes(os.urandom(2000))
    guest.write_out()
    for path in paths:
        path.unlink()
    guest.start(guest.write_out)
    incidents.wait_for_incident(guest.relay)
    assert not guest.damaged()


@pytest.mark.parametrize('way', ['in-place', 'copy-then-delete'])
def test_originals_that_are_compressed_already_are_guarded(guard, way):
    guest = guard('alert', kinds=('jpg', 'gz'))
    guest.attack(way)
    incidents.wait_for_incident(guest.relay)
    harness.wait_for(
        lambda: incidents.signals(guest.relay).get('format', 0) >= 145,
        'the lost formats are counted',
    )


@pytest.mark.parametrize('way', ['in-place', 'copy-then-delete'])
@pytest.mark.parametrize(
    ('mkfs', 'mount'),
    [
        ('-t ext3 -b 1024', 'defaults'),
        ('-t ext2', 'defaults'),
        ('-t ext4', 'data=journal'),
        ('-t ext4 -O fast_commit,bigalloc', 'defaults'),
    ],
)
def test_other_file_systems_are_guarded(guard, way, mkfs, mount):
    guest = guard('hold', mkfs=mkfs, mount=mount)
    guest.start(guest.attack, way)
    incidents.wait_for_incident(guest.relay)
    is_judged_late = (mkfs, way) == ('-t ext2', 'copy-then-delete')
    assert is_judged_late or len(guest.damaged()) <= AT_MOST


@pytest.mark.parametrize(('hours', 'is_caught'), [(23, True), (25, False)])
def test_evidence_adds_up_across_restarts_until_a_quiet_day(
    guard, state, hours, is_caught
):
    guest = guard('alert', kinds=('jpg',), seed=1)
    guest.attack('slow', ENOUGH - 1)
    status = incidents.status(guest.relay)
    assert status['suspect_ms'] and not status['incident']

    assert guest.relay.stop() == 0
    saved = json.loads(state.read_text())
    saved['latest_ms'] -= hours * HOUR_MS
    state.write_text(json.dumps(saved))
    guest.relay.start()
    assert not incidents.status(guest.relay)['suspect_ms']

    guest.attack('slow', 1)
    later = incidents.status(guest.relay)
    assert bool(later['incident']) == is_caught
    assert (later['suspect_ms'] == status['suspect_ms']) == is_caught


def test_an_incident_and_its_held_commit_outlive_a_crash(guard, state):
    guest = guard('hold')
    attacker = guest.start(guest.attack, 'copy-then-delete')
    incident = incidents.wait_for_incident(guest.relay)
    before = incidents.files(guest.relay)
    harness.wait_for(
        lambda: state.exists() and incident in state.read_text(), 'the save'
    )
    guest.relay.kill()
    guest.relay.start()
    assert incidents.status(guest.relay)['held']
    assert incidents.files(guest.relay) == before
    assert not guest.damaged()

    incidents.order(guest.relay, 'release', incident)
    attacker.result(harness.wait.PATIENCE)
    guest.wait_until_listed(150)
    assert guest.listed() == guest.damaged()
    guest.assert_nothing_was_lost()


@pytest.mark.parametrize('way', ['in-place', 'copy-then-delete'])
def test_held_writes_may_be_cancelled_and_sent_again(guard, way):
    guest = guard('hold')
    url = guest.relay.url
    target = types.SimpleNamespace(portal=url.split('/')[2], url=url)
    with tap.Tap(target) as link, guest.rebooted(link.url):
        attacker = guest.start(guest.attack, way)
        incident = incidents.wait_for_incident(guest.relay)
        for _ in range(2):
            link.requests.clear()
            link.cut()
            harness.wait_for(lambda: link.commands(0x2A, 0x8A), 'a write')
        assert len(guest.damaged()) <= AT_MOST

        incidents.order(guest.relay, 'release', incident)
        attacker.result(harness.wait.PATIENCE)
        guest.wait_until_listed(150)
        assert guest.listed() == guest.damaged()
        guest.assert_nothing_was_lost()
    assert not guest.relay.events('gap')


@pytest.mark.parametrize('way', ['in-place', 'copy-then-delete'])
def test_a_guest_that_gave_up_finds_its_files_after_the_release(guard, way):
    guest = guard('hold')
    attacker = guest.start(guest.attack, way)
    incident = incidents.wait_for_incident(guest.relay)
    guest.disk.cut_power()
    assert isinstance(attacker.exception(harness.wait.PATIENCE), OSError)
    damaged = guest.tree.damaged_on(guest.image)

    incidents.order(guest.relay, 'release', incident)
    with guest.rebooted(guest.relay.url):
        assert guest.tree.damaged_in(guest.tree.root) == damaged
        (guest.tree.root / 'later').write_text('work goes on')
        guest.assert_nothing_was_lost()
    status = incidents.status(guest.relay)
    assert (status['incident'], status['coverage']) == (incident, 'full')


def test_freezes_amid_an_attack_keep_the_volume_still_and_lose_nothing(guard):
    guest = guard('alert')
    attacker = guest.start(
        lambda: [guest.attack('rename', 5) for _ in range(30)]
    )
    while not attacker.done():
        incidents.order(guest.relay, 'freeze', 600)
        try:
            assert guest.image.read_bytes() == guest.image.read_bytes()
        finally:
            incidents.order(guest.relay, 'thaw')
        concurrent.futures.wait([attacker], 0.05)
    attacker.result(harness.wait.PATIENCE)
    assert guest.listed() == guest.damaged()
    guest.assert_nothing_was_lost()


def test_a_dismissal_excuses_that_activity_and_no_other(guard):
    guest = guard('hold')
    attacker = guest.start(guest.attack, 'rename', 40)
    first = incidents.wait_for_incident(guest.relay)
    incidents.order(guest.relay, 'dismiss', first)
    attacker.result(harness.wait.PATIENCE)
    guest.attack('rename', 40)
    status = incidents.status(guest.relay)
    assert (status['incident'], status['suspect_ms']) == ('', 0)

    guest.start(guest.attack, 'in-place')
    assert incidents.wait_for_incident(guest.relay) != first


def test_any_name_is_listed_without_loss_in_pages_that_fit(guard, state):
    guest = guard('alert', files=0)
    deep = (
        os.fsencode(guest.tree.root)
        + b'/\x01\xff\n' * 2
        + b'/'
        + b'\x02' * 250
    )
    deep += (b'/' + b'\xfe\x03' * 125) * 12
    os.makedirs(deep)
    paths = [b'%s/%d' % (deep, number) for number in range(ENOUGH)]
    for mode, content in ('wb', b'secret ' * 99), ('r+b', os.urandom(693)):
        for path in paths:
            with open(path, mode) as file:
                file.write(content)
        guest.write_out()
    incidents.wait_for_incident(guest.relay)
    assert guest.relay.stop() == 0
    guest.relay.start()

    page = incidents.order(guest.relay, 'incident')
    assert page['next'] and len(json.dumps(page)) < 64 << 10
    root = os.fsencode(guest.disk.root)
    files = incidents.files(guest.relay)
    assert {root + bytes.fromhex(f['path_hex']) for f in files} == set(paths)
    for trace in b'secret', b'secret'.hex().encode():
        assert trace not in state.read_bytes()


def test_nothing_is_judged_when_it_is_off(guard):
    guest = guard('off')
    guest.attack('in-place')
    assert not incidents.status(guest.relay)['suspect_ms']


@pytest.mark.thorough
def test_slow_storage_does_not_keep_a_commit_in_review(attach):
    """To read each of these files would take two minutes."""
    slow = f'{plugins.example("inject")},op=read,delay=2000,offset=12M'
    relay, disk = attach(
        *('--service', 'monitor,ransomware=hold', '--service', slow),
        mkfs='-t ext4 -b 4096 -N 8192',
        mount='commit=300',
        mib=128,
    )
    relay.control('service', service='inject', action='pause')
    (disk.root / 'filler').write_bytes(bytes(12 * harness.MIB))
    disk.sync()
    files = [disk.root / f'{number}.txt' for number in range(2000)]
    for file in files:
        file.write_text('The first edition of this text.\n')
    disk.sync()
    for file in files:
        file.unlink()
        file.write_text('The second edition of this text.\n')

    relay.control('service', service='inject', action='resume')
    with concurrent.futures.ThreadPoolExecutor() as pool:
        try:
            pool.submit(incidents.commit, disk).result(timeout=60)
        finally:
            relay.control('service', service='inject', action='pause')
    assert not relay.events('alert') and not relay.events('gap')
