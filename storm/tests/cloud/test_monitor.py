"""A box watches the files of a guest that has nothing of StorM's in it."""

import datetime

from oslo_config import cfg
import oslo_messaging
import pytest

from cloudlab import layout
from storm import model
from storm.model import incident as incidents
from storm.tests.cloud import users

RULES = layout.SOURCES.parent.parent / 'etc/rules'
FOLDERS = [f'name{number}' for number in range(10)]
FILES = [f'{number}.img' for number in range(1, 11)]
#: As a guest's shell would make them.
POPULATE = f"""
for folder in {' '.join(FOLDERS)}; do
    mkdir $folder
    for file in {' '.join(FILES)}; do
        yes "The text of $folder/$file." | head -c 16384 >$folder/$file
    done
done
sync
"""
CHECKSUMS = 'sha256sum name*/*.img'
#: It has no cipher, and goes on in the background for as long as it is held.
SCRAMBLE = """
(
    for file in name*/*.img; do
        dd if=/dev/urandom of=$file bs=16k count=1 conv=notrunc
    done
    sync
    sha256sum name*/*.img >/tmp/part; mv /tmp/part /tmp/scrambled
) >/dev/null 2>&1 &
"""


@pytest.fixture
def monitor(alice, chain, cleanup):
    """Put a monitor into the shared chain, for the length of a test."""

    def add(**options):
        services = [{'name': 'monitor', 'options': options}, *users.ENCRYPT]
        alice.change(chain, services)

    cleanup.callback(alice.change, chain, users.ENCRYPT)
    return add


@pytest.fixture
def notifications():
    """The events that reach an operator who listens on the bus."""
    heard = []

    class Endpoint:
        def warn(self, context, publisher, event_type, payload, metadata):
            heard.append((event_type, payload['storm_object.data']))

        critical = warn

    conf = cfg.ConfigOpts()
    conf(['--config-file', '/etc/storm/storm.conf'])
    listener = oslo_messaging.get_notification_listener(
        oslo_messaging.get_notification_transport(conf),
        [oslo_messaging.Target(topic='notifications')],
        [Endpoint()],
    )
    listener.start()
    yield heard
    listener.stop()
    listener.wait()


class Log:
    """A volume's events from its monitor, a stretch at a time."""

    def __init__(self, user, volume):
        self._events = user.storm.events
        self._query = {'volume_id': volume.id, 'service': 'monitor'}
        self._read = 0

    def until(self, **query):
        """Return the unread events, once one of them answers a query."""
        users.wait_for(
            lambda: self._events.list(**self._query, **query),
            f'an event with {query}',
        )
        events = self._events.list(**self._query)[self._read :]
        self._read += len(events)
        return events


def accesses(events):
    return {(each['type'], each['details']['path']) for each in events}


def test_a_guests_accesses_are_reported_by_path(
    alice, guest, monitor, bound_volume, notifications
):
    monitor(watch='/name*', rules=(RULES / 'ganiw.rules').read_text())
    log = Log(alice, bound_volume)
    with guest.mounted(bound_volume, blank=True) as run:

        def stretch(script):
            """Return the accesses of a script, by marking their end."""
            mark = users.unique('name')
            run(f'{script}\nsync; mkdir {mark}; sync')
            events = log.until(path=f'/{mark}')
            files = [each for each in events if each['type'] != 'gap']
            return accesses(files) - {('create', f'/{mark}')}

        every = {f'/{folder}/{file}' for folder in FOLDERS for file in FILES}
        made = stretch(POPULATE)
        assert {path for kind, path in made if kind == 'write'} == every
        users.wait_for(
            lambda: alice.binding(bound_volume)['coverage'] == 'full',
            'full coverage',
        )

        stretch('sleep 2; echo 3 >/proc/sys/vm/drop_caches')
        assert stretch('cat name3/7.img >/dev/null') == {
            ('read', '/name3/7.img')
        }
        assert stretch(
            'dd if=name3/7.img of=name9/10.img bs=4k count=1 conv=notrunc'
        ) == {('write', '/name9/10.img')}

        replay = (RULES / 'replay-ganiw').read_text()
        run(f"cat >/tmp/replay <<'END'\n{replay}END\nsh /tmp/replay .; sync")
        events = log.until(rule='ganiw')

    (alert,) = (each for each in events if each['type'] == 'alert')
    users.wait_for(
        lambda: any(
            (kind, event['id']) == ('storm.event.alert', alert['id'])
            for kind, event in notifications
        ),
        'the alert on the bus',
    )


def wait_for_clean_snapshot(user, volume):
    """Wait for one that holds all so far, and precedes all that follows."""
    moment, since = datetime.datetime.fromisoformat, model.now()
    users.wait_for(
        lambda: any(
            each['clean']
            and moment(each['created_at']) > since
            and moment(each['ready_at']) + 2 * incidents.SKEW < model.now()
            for each in user.storm.snapshots.list(volume_id=volume.id)
        ),
        'a clean snapshot',
    )


@pytest.mark.thorough
def test_an_attack_is_held_and_a_cinder_snapshot_restored(
    alice, guest, monitor, bound_volume, cleanup
):
    storm = alice.storm
    monitor(**{'ransomware': 'hold', 'snapshot-every': '20s'})
    with guest.mounted(bound_volume, blank=True) as run:
        run(POPULATE)
        whole = run(CHECKSUMS)
        wait_for_clean_snapshot(alice, bound_volume)

        run(SCRAMBLE)
        (incident,) = users.wait_for(
            lambda: storm.incidents.list(volume_id=bound_volume.id),
            'an incident',
        )
        try:
            assert incident['held']
            restore = alice.cli_json(
                'storm', 'incident', 'restore', incident['id'], '--wait'
            )
            restored = alice.cinder.get_volume(restore['volume_id'])
            cleanup.callback(alice.delete_volume, restored)
            with guest.mounted(restored) as run_on_restored:
                assert run_on_restored(CHECKSUMS) == whole
            assert b'The text' not in users.backing_file(restored).read_bytes()
            guest.run('test ! -e /tmp/scrambled')
        finally:
            storm.incidents.release(incident['id'])

        # Every write that was held has arrived.
        scrambled = users.wait_for(
            lambda: guest.run('cat /tmp/scrambled 2>/dev/null || true'),
            'the held writes',
        )
        run('rm /tmp/scrambled; echo 3 >/proc/sys/vm/drop_caches')
        assert run(CHECKSUMS) == scrambled != whole
        users.wait_for(
            lambda: len(storm.incidents.files(incident['id'])) == 100,
            'the whole list of files',
        )
        storm.incidents.dismiss(incident['id'])


@pytest.mark.thorough
def test_a_snapshot_is_restored_without_an_incident(
    alice, guest, monitor, bound_volume, cleanup
):
    monitor(**{'ransomware': 'alert', 'snapshot-every': '20s'})
    with guest.mounted(bound_volume, blank=True) as run:
        run(POPULATE)
        whole = run(CHECKSUMS)
        wait_for_clean_snapshot(alice, bound_volume)
    taken = alice.storm.snapshots.list(volume_id=bound_volume.id)
    latest = max(
        filter(lambda s: s['clean'], taken), key=lambda s: s['created_at']
    )
    restore = alice.cli_json(
        'storm', 'snapshot', 'restore', latest['id'], '--wait'
    )
    restored = alice.cinder.get_volume(restore['volume_id'])
    cleanup.callback(alice.delete_volume, restored)
    with guest.mounted(restored) as run:
        assert run(CHECKSUMS) == whole
