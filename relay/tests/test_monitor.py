"""The monitor's events, from what the kernel's ext4 writes."""

import os
import pathlib
import shutil

import monitored
from monitored import summaries
import plugins
import pytest
import rawiscsi

import harness

RULES = pathlib.Path(__file__).parents[2] / 'etc/rules'
URL = 'iscsi://127.0.0.1:1/iqn.2001-04.com.example:disk/1'
SIZE = 16384


@pytest.fixture
def rule_file(tmp_path):
    return tmp_path / 'test.rules'


@pytest.fixture
def start(attach, tmp_path, rule_file):
    """Serve a volume that holds some files, under some rules."""

    def run(rules, *files, options=''):
        tree = tmp_path / 'tree'
        tree.mkdir()
        for path in map(tree.joinpath, files):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b'a' * SIZE)
            path.chmod(0o644)
        rule_file.write_text(rules)
        service = f'monitor,rules={rule_file}{options}'
        return monitored.Monitored(
            *attach('--service', service, mkfs='-t ext4 -b 4096', tree=tree)
        )

    return run


def expect(events, summary, **fields):
    [event] = events
    assert monitored.summary(event) == summary
    assert {key: event.get(key) for key in fields} == fields


def test_each_type_of_event(start):
    fs = start('', 'etc/a', 'tmp/a', options=',watch=/etc')

    fs.read('etc/a')
    expect(fs.news()[:1], 'read /etc/a', offset=0, filesystem='volume')
    (fs / 'etc/b').touch(0o600)
    events = [event for event in fs.news() if event['type'] != 'read']
    inode = (fs / 'etc/b').stat().st_ino
    expect(events, 'create /etc/b', kind='file', mode='0600', inode=inode)
    (fs / 'etc/b').rename(fs / 'etc/c')
    assert 'rename /etc/b /etc/c' in summaries(fs.news())
    os.truncate(fs / 'etc/a', 8192)
    expect(fs.news()[-1:], 'truncate /etc/a', size=8192, old_size=SIZE)
    fs.overwrite('etc/a', 4096)
    expect(fs.news(), 'write /etc/a', offset=4096, bytes=4096, count=1)
    os.chown(fs / 'etc/a', 7, -1)
    (fs / 'etc/a').chmod(0o4755)
    expect(
        fs.news(),
        'attr /etc/a',
        **{'changed': 'mode,owner', 'mode': '4755', 'old_mode': '0644'},
        **{'uid': 7, 'old_uid': 0, 'gid': None},
    )
    (fs / 'etc/d').symlink_to('../a')
    expect(fs.news(), 'create /etc/d', kind='symlink', target='../a')
    (fs / 'etc/c').unlink()
    expect(fs.news(), 'delete /etc/c', severity='info')

    fs.read('tmp/a')
    fs.overwrite('tmp/a')
    shutil.rmtree(fs / 'tmp')
    assert fs.news() == []


def test_further_attributes_and_holes(start):
    fs = start('watch /', 'a')

    os.setxattr(fs / 'a', 'user.note', b'small')
    expect(fs.news(), 'attr /a', changed='xattr')
    for value in b'12':  # In a block of its own.
        os.setxattr(fs / 'a', 'user.note', bytes([value]) * 2000)
        expect(fs.news(), 'attr /a', changed='xattr')
    os.utime(fs / 'a', (5, 5))
    expect(fs.news(), 'attr /a', changed='mtime', mtime=5)
    os.chown(fs / 'a', -1, 70000)
    expect(fs.news(), 'attr /a', changed='group', gid=70000, old_gid=0)
    harness.run('chattr', '+d', fs / 'a')
    expect(fs.news(), 'attr /a', changed='flags')
    harness.run('fallocate', '--punch-hole', '--length=4096', fs / 'a')
    expect(fs.news(), 'truncate /a', size=SIZE, old_size=SIZE)


@pytest.mark.parametrize('commits', [1, 2])
def test_a_file_is_replaced(start, commits):
    fs = start('alert /a', 'a')
    (fs / 'new').write_text('new')
    if commits == 2:
        fs.disk.sync()
    (fs / 'new').rename(fs / 'a')

    arrival = ['create /a', 'write /a'] if commits == 1 else ['rename /new /a']
    assert summaries(fs.news()) == {
        f'{prefix}{access}'
        for access in ('delete /a', *arrival)
        for prefix in ('', 'alert ')
    }


def test_writes_merge_and_all_are_counted(start):
    fs = start('watch /a\nalert /a', 'a')
    for number in range(200):
        fs.overwrite('a', number % 4 * 4096)
    fs.finish()

    writes, alerts = fs.events('write'), fs.events('alert')
    assert writes[0]['count'] == alerts[0]['count'] == 1
    assert sum(event['bytes'] for event in writes) == 200 * 4096
    for events in writes, alerts:
        assert sum(event['count'] for event in events) == 200
        assert len(events) < 50


def test_the_rest_follows_unprompted_under_the_name_it_had(start):
    fs = start('watch /', 'd/a')
    fs.overwrite('d/a')
    fs.overwrite('d/a', 4096)
    (fs / 'd').rename(fs / 'e')
    assert [e['type'] for e in fs.news()] == ['write', 'write', 'rename']
    fs.overwrite('e/a', 8192)
    fs.overwrite('e/a', 12288)

    harness.wait_for(lambda: len(fs.events('write')) == 4, 'the last write')
    assert [(e['path'], e['offset']) for e in fs.events('write')] == [
        ('/d/a', 0),
        ('/d/a', 4096),
        ('/e/a', 8192),
        ('/e/a', 12288),
    ]


def test_types_and_ignore(start):
    fs = start(
        'watch /etc delete\nignore /etc/x*\nalert /etc/x2 delete\n'
        'alert *.key read\nalert /bin',
        *('etc/a', 'etc/x1', 'etc/x2', 'home/id.key', 'bin/sh'),
    )
    for path in 'etc/a', 'home/id.key', 'bin/sh':
        fs.read(path)
        fs.overwrite(path)
    for path in 'etc/a', 'etc/x1', 'etc/x2':
        (fs / path).unlink()

    assert summaries(fs.finish()) == {
        *('delete /etc/a', 'delete /etc/x2', 'alert delete /etc/x2'),
        *('read /home/id.key', 'alert read /home/id.key'),
        *('write /bin/sh', 'alert write /bin/sh'),
    }
    expect(
        fs.events('alert')[:1],
        'alert read /home/id.key',
        **{'rule': 'alert', 'pattern': '*.key', 'severity': 'warning'},
    )


def test_a_file_counts_under_any_link(start):
    fs = start('alert /etc/shadow', 'etc/shadow', 'tmp/a')
    os.link(fs / 'etc/shadow', fs / 'tmp/b')
    logged, alert = fs.news()
    expect([logged], 'create /tmp/b', link='/etc/shadow')
    expect([alert], 'alert create /tmp/b', link='/etc/shadow')

    fs.overwrite('tmp/b')
    (fs / 'tmp/b').chmod(0o666)
    assert summaries(fs.news()) == {
        *('write /etc/shadow', 'alert write /etc/shadow'),
        *('attr /etc/shadow', 'alert attr /etc/shadow'),
    }

    (fs / 'etc/shadow').unlink()
    assert 'alert delete /etc/shadow' in summaries(fs.news())
    fs.overwrite('tmp/b')
    fs.overwrite('tmp/a')
    assert fs.news() == []

    os.link(fs / 'tmp/a', fs / 'etc/shadow')
    fs.news()
    fs.overwrite('tmp/a')
    assert 'write /etc/shadow' in summaries(fs.news())


def test_renames_across_the_border(start):
    fs = start('watch /w', 'w/out', 'tmp/in', 'tmp/tree/a')
    fs.overwrite('tmp/tree/a')
    (fs / 'w/out').rename(fs / 'tmp/out')
    (fs / 'tmp/in').rename(fs / 'w/in')
    (fs / 'tmp/tree').rename(fs / 'w/tree')
    assert summaries(fs.news()) == {
        'rename /w/out /tmp/out',
        'rename /tmp/in /w/in',
        'rename /tmp/tree /w/tree',
    }

    fs.overwrite('tmp/out')
    fs.overwrite('w/tree/a')
    assert summaries(fs.news()) == {'write /w/tree/a'}


def test_directories_above_a_watched_file(start):
    fs = start('alert /a/b/c\nwatch *.key', 'a/b/c', 'x/y')
    (fs / 'x').rename(fs / 'z')
    (fs / 'a').rename(fs / 'q')
    assert summaries(fs.news()) == {'rename /a /q', 'alert rename /a /q'}

    (fs / 'q').rename(fs / 'a')
    assert 'alert rename /q /a' in summaries(fs.news())
    shutil.rmtree(fs / 'a')
    assert summaries(fs.news()) >= {
        f'alert delete {path}' for path in ('/a', '/a/b', '/a/b/c')
    }


def test_odd_and_long_names(start):
    fs = start('watch /')
    deep = '/'.join([os.fsdecode(b'\xff\x1b' * 125)] * 15)
    names = ['é "\\\n', os.fsdecode(b'caf\xe9'), 'caf\\xe9', f'{deep}/a']
    (fs / deep).mkdir(parents=True)
    for name in names:
        (fs / name).touch()
    assert summaries(fs.news()) >= {f'create /{name}' for name in names}

    (fs / deep / 'a').rename(fs / 'b')
    expect(fs.news(), f'rename /{deep}/a /b')
    lines = fs.relay.events_path.read_bytes().splitlines()
    assert max(map(len, lines)) < 16384


def test_a_flood_is_counted_and_spares_alerts(start):
    fs = start('watch /\nalert /z', options=',event-rate=1')
    for name in *range(500), 'z':
        (fs / str(name)).touch()
    fs.news()

    def accounted():
        dropped = sum(gap['dropped'] for gap in fs.events('gap'))
        return dropped and dropped + len(fs.events('create')) == 501

    harness.wait_for(accounted, 'the gap')
    assert {gap['reason'] for gap in fs.events('gap')} == {'flood'}
    assert fs.status()['dropped'] == 501 - len(fs.events('create')) <= 441
    expect(fs.events('alert'), 'alert create /z')


def test_a_flood_of_alerts_spares_other_lines_and_rules(start):
    rules = 'alert /[0-9]*\nalert /z\nrule last\n create /z\nend'
    fs = start(rules, options=',event-rate=1')
    for name in *range(500), 'z':
        (fs / str(name)).touch()
    fs.finish()

    alerts = fs.events('alert')
    assert {e['rule'] for e in alerts if e['path'] == '/z'} == {
        'alert',
        'last',
    }
    gaps = [gap for gap in fs.events('gap') if 'alerts' in gap['message']]
    assert sum(gap['dropped'] for gap in gaps) == 502 - len(alerts) > 0


def test_reload(start, rule_file):
    pattern = 'rule both\n write /a\n write /b\nend\n'
    fs = start(f'watch /a\n{pattern}', 'a', 'b', 'c', options=',watch=/c')
    fs.overwrite('a')
    assert summaries(fs.news()) == {'write /a'}

    rule_file.write_text('watch /b\nwatch /[')
    assert fs.command('reload') == {
        'ok': False,
        'error': f'{rule_file}: line 2: a [ is not closed',
    }
    (fs / 'a').chmod(0o600)
    assert summaries(fs.news()) == {'attr /a'}

    rule_file.write_text(f'rule new\n read /x\nend\nwatch /b\n{pattern}')
    assert fs.command('reload') == {'ok': True}
    for name in 'bc':
        fs.overwrite(name)
    (fs / 'a').chmod(0o644)
    assert summaries(fs.news()) == {'write /b', 'write /c', 'alert write /b'}
    expect(fs.events('alert'), 'alert write /b', evidence='write /a; write /b')
    assert (fs.status()['paths'], fs.status()['rules']) == (5, 2)


def test_a_pattern_needs_different_paths_and_starts_afresh(start):
    fs = start(
        'rule theft\n need 2\n read *.key count 2\n create /tmp\n'
        ' delete /log\nend',
        *('a.key', 'b.key', 'tmp/a', 'log'),
    )
    fs.read('a.key')
    fs.read('a.key')
    (fs / 'tmp/loot').touch()
    assert fs.news() == []

    fs.read('b.key')
    evidence = 'read /b.key and 1 more; create /tmp/loot'
    expect(fs.news(), 'alert read /b.key', rule='theft', evidence=evidence)
    (fs / 'log').unlink()
    assert len(fs.finish()) == 1


def sector_of(fs, path):
    block = harness.run('debugfs', '-R', f'bmap {path} 0', fs.disk.path)
    return 8 * int(block.stdout)


def test_every_session_is_seen(start):
    fs = start('watch /', 'a', 'b')
    sectors = [sector_of(fs, path) for path in 'ab']
    with rawiscsi.Initiator(fs.relay.url) as lasting:
        lasting.login()
        for number in range(3):
            with rawiscsi.Initiator(fs.relay.url) as passing:
                passing.login().write(sectors[0] + number, b'x' * 512)
            lasting.read(sectors[1], 1)
            (fs / str(number)).touch()
            fs.disk.sync()

    assert summaries(fs.finish()) == {
        *('write /a', 'read /b'),
        *('create /0', 'create /1', 'create /2'),
    }
    assert sum(event['bytes'] for event in fs.events('write')) == 3 * 512
    assert sum(event['count'] for event in fs.events('read')) == 3


def test_a_guest_that_crashes_and_comes_back(start, tmp_path):
    fs = start('watch /', 'd/a')
    (fs / 'd').rename(fs / 'e')
    fs.commit()
    fs.disk.cut_power()

    with harness.Disk(fs.relay.url, tmp_path) as fs.disk:
        fs.disk.mount()  # The kernel replays the journal.
        fs.overwrite('e/a')
        events = list(map(monitored.summary, fs.finish()))
    assert events == ['rename /d /e', 'write /e/a']


@pytest.mark.parametrize('end', ['stop', 'kill'])
def test_a_relay_starts_again_under_a_mounted_guest(start, end):
    fs = start('watch /', 'd/a')
    (fs / 'd').rename(fs / 'e')
    fs.commit()
    getattr(fs.relay, end)()
    fs.relay.start()

    fs.overwrite('e/a')
    (fs / 'e/a').unlink()
    events = list(map(monitored.summary, fs.finish()))
    assert events == ['rename /d /e', 'write /e/a', 'delete /e/a']


def install_package(fs, tree, version):
    """A daemon and all the tools that Ganiw replaces, by the real dpkg."""
    tools = 'bin/ps', 'bin/netstat', 'usr/sbin/ss', 'usr/bin/lsof'
    control = f'Package: p\nVersion: {version}\nArchitecture: all\n'
    for path in 'DEBIAN/control', 'etc/init.d/p', *tools:
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_text(control)
    harness.run('dpkg-deb', '--build', tree, f'{tree}.deb')
    harness.run(
        *('dpkg', f'--root={fs.disk.root}', f'--log={tree}.log'),
        *('--install', f'{tree}.deb'),
    )
    for level, action in enumerate('KKSSSSK'):  # As update-rc.d would.
        link = fs / f'etc/rc{level}.d/{action}0{version}p'
        link.symlink_to('../init.d/p')


def test_ganiw_trips_its_rule_and_packages_do_not(start, tmp_path):
    fs = start((RULES / 'ganiw.rules').read_text())
    replay = 'busybox', 'sh', RULES / 'replay-ganiw', fs.disk.root
    harness.run(*replay, 'prepare')
    for version in 1, 2:
        install_package(fs, tmp_path / 'package', version)
    assert fs.news() == []

    harness.run(*replay)
    alert = fs.news()[0]
    assert (alert['type'], alert['rule']) == ('alert', 'ganiw')
    assert 'create /etc/rc1.d/S9' in alert['evidence']


def test_the_replay_keeps_out_of_a_real_system(tmp_path):
    (tmp_path / 'bin').mkdir()
    result = harness.run(RULES / 'replay-ganiw', tmp_path, check=False)

    assert result.returncode == 2
    assert 'is not a scratch directory' in result.stderr
    assert [path.name for path in tmp_path.rglob('*')] == ['bin']


def test_above_encrypt(formatted, encrypt, tmp_path):
    services = '--service', 'monitor,alert=/secret', *encrypt
    with (
        harness.Relay(formatted.url, tmp_path, *services) as relay,
        harness.Disk(relay.url, tmp_path) as disk,
    ):
        fs = monitored.Monitored(relay, disk)
        assert fs.status()['coverage'] == 'none'
        disk.mkfs()
        disk.mount()
        harness.wait_for(lambda: fs.status()['coverage'] == 'full', 'a scan')
        (fs / 'secret').touch()

        assert 'alert create /secret' in summaries(fs.news())
        assert all(gap['message'] for gap in fs.events('gap'))
        assert 'rescan' in {gap['reason'] for gap in fs.events('gap')}


def test_status_and_commands(volume, tmp_path):
    with harness.Relay(volume.url, tmp_path, '--service', 'monitor') as relay:
        fs = monitored.Monitored(relay, None)
        beat = fs.status()['heartbeat']
        harness.wait_for(lambda: fs.status()['heartbeat'] > beat, 'a beat')

        assert 'without rules=FILE' in fs.command('reload')['error']
        assert 'unknown action' in fs.command('dance')['error']


def test_a_plugin_may_have_the_same_name(volume, tmp_path):
    fields = 'STORM_ABI, .name = "monitor", .pass = pass'
    plugin = plugins.build(tmp_path / 'mine.so', fields)
    services = '--service', plugin, '--service', 'monitor'
    with harness.Relay(volume.url, tmp_path, *services) as relay:
        reply = relay.control('service', service='monitor', action='reload')

    assert 'without rules=FILE' in reply['error']


@pytest.mark.parametrize(
    'arguments, cause',
    [
        (
            '--service encrypt --service monitor',
            'monitor needs plaintext, so it must come before encrypt',
        ),
        ('--mode passive --service monitor', 'cannot run in passive mode'),
        ('--service monitor,alert=/a[', 'alert=/a[: a [ is not closed'),
        ('--service monitor,watch=', 'watch=: a path is empty'),
        ('--service monitor,event-rate=0', 'event-rate must be a whole'),
        ('--service monitor,rules=/absent', 'cannot read /absent'),
        ('--service monitor,rules=/dev/zero', 'larger than 65536 bytes'),
    ],
)
def test_refusals(refusal, arguments, cause):
    assert cause in refusal('--dry-run', *arguments.split(), URL)
