"""What becomes of requests that are aborted, fail or are lost in a view."""

import concurrent.futures
import contextlib
import shutil
import threading

import incidents
import layouts
import plugins
import pytest
import rawiscsi

import harness

BLOCK = 1024
MONITOR = '--service', 'monitor,watch=/,ransomware=off'
ABORT_TASK = 1
#: It ends a review only at a command.
REVIEWER = """
#include <storm/view.h>

static struct storm_view *view;

static void review(void *stage, const struct storm_change *const *changes,
                   size_t count)
{
    storm_stage_event(stage, STORM_INFO, "review", NULL);
}

static void changed(void *stage, const struct storm_change *change)
{
    storm_stage_event(stage, STORM_INFO, "changed", NULL);
}

static int create(struct storm_stage *stage, void **self,
                  struct storm_error *error)
{
    struct storm_observer observer = {sizeof observer, review, changed};

    *self = view = storm_view_create(stage, &observer, stage);
    return 0;
}

static int open_view(void *self, struct storm_geometry *exported,
                     struct storm_error *error)
{
    return storm_view_open(view, error);
}

static int proceed(void *self, const char *action, const char *argument,
                   struct storm_report *report, struct storm_error *error)
{
    storm_view_proceed(view);
    return 0;
}
"""
REVIEWER_FIELDS = """
    STORM_ABI, .name = "reviewer", .create = create, .open = open_view,
    .command = proceed, .start = (void *)storm_view_start,
    .submit = (void *)storm_view_submit, .quiesce = (void *)storm_view_quiesce,
    .destroy = (void *)storm_view_destroy
"""


def debugfs(image, *script):
    command = 'debugfs', '-w', '-f', '-', image
    return harness.run(*command, input='\n'.join(script)).stdout


class Guest:
    """Has a change of the root's mode in its journal, all but the commit.

    The writes that may follow are pairs of a sector and data.
    """

    def __init__(self, volume):
        self.volume, image = volume, volume.path
        harness.run('mke2fs', '-qF', '-t', 'ext4', '-b', BLOCK, image, '8M')
        self._image = image
        self._scratch = image.with_name('scratch')
        table = int(debugfs(image, 'imap /').split()[-3].strip(','))
        log = [
            int(debugfs(image, f'bmap <8> {n}').split()[-1]) for n in range(5)
        ]
        self.in_place = self._written(table, 'sif / mode 040700')
        image.with_name('block').write_bytes(self.in_place[1])
        self._script = 'jo', f'jw -b {table} {image.with_name("block")}', 'jc'
        self.commit = self._written(log[3], *self._script)
        self.next_in_log = 2 * log[4], bytes(BLOCK)
        self._log_start = log[0]

    def begin(self):
        debugfs(self._image, *self._script)
        layouts.write(self._image, 512 * self.commit[0], bytes(BLOCK))

    def end_of_replay(self):
        return self._written(self._log_start, 'journal_run')

    def has_stored(self, write):
        return self._read(self._image, write[0] // 2) == write

    def _written(self, block, *script):
        debugfs(shutil.copy(self._image, self._scratch), *script)
        return self._read(self._scratch, block)

    def _read(self, image, block):
        with image.open('rb') as file:
            file.seek(BLOCK * block)
            return 2 * block, file.read(BLOCK)


@pytest.fixture
def guest(tgtd):
    return Guest(tgtd.add_target('disk', 8 * harness.MIB))


@pytest.fixture
def volume(guest):
    return guest.volume


@pytest.fixture
def connect(tmp_path):
    with contextlib.ExitStack() as stack:

        def start(url, *arguments):
            relay = harness.Relay(url, tmp_path, *arguments)
            stack.enter_context(relay)
            session = stack.enter_context(rawiscsi.Initiator(relay.url))
            return relay, session.login()

        yield start


def start_abort(session, write):
    session.manage(ABORT_TASK, {20: write.tag, 32: write.word(24)})


def end_abort(session):
    reply = session.receive()
    assert (reply.opcode, reply.header[2]) == (rawiscsi.TASK_RESPONSE, 0)


def abort(session, write):
    assert session.is_quiet()
    start_abort(session, write)
    end_abort(session)


def told(relay):
    def status():
        return relay.control('status')['services'][0]

    harness.wait_for(lambda: status()['settled'], 'the view settles')
    assert status()['coverage'] == 'full'
    return [e['type'] for e in relay.events() if e['service'] == 'monitor']


def test_a_write_behind_a_held_commit_can_be_aborted(guest, volume, connect):
    guest.begin()
    relay, session = connect(volume.url, *MONITOR)
    incidents.order(relay, 'freeze', 600)
    commit = session.start_write(*guest.commit)
    abort(session, session.start_write(*guest.next_in_log))
    session.read(0, 1)

    abort(session, commit)
    assert told(relay) == [] and not guest.has_stored(guest.commit)
    incidents.order(relay, 'thaw')
    session.write(*guest.commit)
    assert told(relay) == ['attr']


def test_a_commit_in_review_can_be_aborted(guest, volume, connect, tmp_path):
    guest.begin()
    plugin = plugins.build(tmp_path / 'reviewer.so', REVIEWER_FIELDS, REVIEWER)
    relay, session = connect(volume.url, '--service', plugin)

    def await_review(count):
        harness.wait_for(
            lambda: len(relay.events('review')) == count, 'a review'
        )

    first = session.start_write(*guest.commit)
    await_review(1)
    abort(session, first)
    session.read(0, 1)

    session.start_write(*guest.commit)
    assert session.is_quiet()
    relay.control('service', service='reviewer', action='proceed')
    await_review(2)
    assert not relay.events('changed') and not guest.has_stored(guest.commit)
    relay.control('service', service='reviewer', action='proceed')
    assert session.receive().sense == 0 and guest.has_stored(guest.commit)
    assert len(relay.events('changed')) == 1


def lose_answer(tap, session, write):
    """The write lands, and is aborted before anybody knows that."""
    answered, lost = threading.Event(), threading.Event()

    def keep_back(reply):
        if reply.opcode == rawiscsi.RESPONSE:
            tap.on_reply = lambda pdu: None
            answered.set()
            lost.wait()

    tap.on_reply = keep_back
    request = session.start_write(*write)
    assert answered.wait(60)
    start_abort(session, request)
    assert session.is_quiet()
    tap.cut()
    lost.set()
    end_abort(session)


def test_an_aborted_write_of_metadata_may_have_landed(guest, tap, connect):
    relay, session = connect(tap.url, *MONITOR)
    lose_answer(tap, session, guest.in_place)
    assert guest.has_stored(guest.in_place)
    assert told(relay) == ['attr']


def test_an_aborted_commit_may_have_landed(guest, tap, connect):
    guest.begin()
    relay, session = connect(tap.url, *MONITOR)
    lose_answer(tap, session, guest.commit)
    assert guest.has_stored(guest.commit)
    for write in guest.in_place, guest.end_of_replay():
        session.write(*write)
    assert told(relay) == ['gap']


def test_a_commit_that_fails_is_told_once_it_is_stored(guest, volume, connect):
    guest.begin()
    fault = f'fault=error,op=write,offset={512 * guest.commit[0]},length=1'
    inject = '--service', f'{plugins.example("inject")},{fault}'
    relay, session = connect(volume.url, *MONITOR, *inject)
    session.start_write(*guest.commit)
    assert session.receive().sense
    assert told(relay) == ['gap']

    relay.control('service', service='inject', action='pause')
    session.write(*guest.commit)
    assert told(relay) == ['gap', 'attr']


def test_a_rescan_under_a_hold_keeps_no_abort_back(
    tgtd, guest, volume, connect
):
    relay, session = connect(volume.url, *MONITOR)
    incidents.order(relay, 'freeze', 600)
    session.start_write(*guest.in_place)
    assert session.is_quiet()
    tgtd.grow(volume, 16 * harness.MIB)
    relay.control('rescan')
    session.attentions()
    abort(session, session.start_write(*guest.next_in_log))
    # By now, the rescan has given up waiting for the held write.
    harness.wait_for(
        lambda: incidents.status(relay)['heartbeat'] > 2500, 'the rescan'
    )
    abort(session, session.start_write(*guest.next_in_log))

    incidents.order(relay, 'thaw')
    assert session.receive().sense == 0 and guest.has_stored(guest.in_place)
    assert set(told(relay)) == {'gap'}


@pytest.mark.parametrize('work', ['rescan', 'update'])
def test_the_relay_stops_while_a_worker_reads(
    tgtd, guest, volume, tap, connect, work
):
    guest.begin()
    relay, session = connect(tap.url, *MONITOR)
    reading, may_read = threading.Event(), threading.Event()

    def keep_back(request):
        if request.is_command(rawiscsi.READ_10):
            reading.set()
            may_read.wait(60)

    tap.on_request = keep_back
    if work == 'rescan':
        tgtd.grow(volume, 16 * harness.MIB)
        relay.control('rescan')
    else:
        session.write(*guest.in_place)
    assert reading.wait(60)
    session.attentions()
    session.start_write(*guest.commit)
    assert session.is_quiet()
    session.close()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        status = pool.submit(relay.stop)
        harness.wait_for(
            lambda: relay.control('status')['state'] == 'stopping', 'the stop'
        )
        may_read.set()
        assert status.result() == 0
