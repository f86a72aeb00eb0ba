"""Imports and exports, and what happens when they are cut short."""

import dataclasses
import itertools
import json
import random
import signal

import pytest

import harness
from storm.rpc import box

replace = dataclasses.replace

SIZE = 32 * harness.MIB
PLAIN = ('plain', 'plain-volume-secret')


@pytest.fixture
def source(tgtd):
    made = tgtd.add_target('source', size=SIZE, chap=PLAIN)
    made.path.write_bytes(random.Random(1).randbytes(SIZE))
    return made


@pytest.fixture
def formatted(middlebox, volume):
    assert middlebox.run(volume, box.Task.FORMAT).state == 'done'
    return volume


def copying(volume, direction, plain, checkpoint=0):
    copy = box.Copy(
        direction=direction,
        url=plain.url,
        secret=PLAIN[1],
        checkpoint=checkpoint,
    )
    return replace(volume, task=box.Task.COPY, copy=copy)


def run(middlebox, job):
    middlebox.load(job)
    return middlebox.wait(job, box.State.DONE, box.State.REFUSED)


def resumes_at(relay):
    return int(dict(itertools.pairwise(relay.cmdline()))['--resume-at'])


def test_what_is_imported_is_encrypted_and_exports_whole(
    middlebox, formatted, tgtd, source, target
):
    data = source.path.read_bytes()
    status = run(middlebox, copying(formatted, 'import', source))
    assert (status.state, status.bytes_done) == ('done', SIZE)
    assert data[:4096] not in target.path.read_bytes()
    # The checkpoint of the import must not count for the export.
    out = tgtd.add_target('out', size=SIZE, chap=PLAIN)
    assert run(middlebox, copying(formatted, 'export', out)).state == 'done'
    assert out.path.read_bytes() == data == source.path.read_bytes()
    assert PLAIN[1] not in middlebox.agent.output


def test_a_copy_is_adopted_and_resumes_from_the_boxs_checkpoint(
    middlebox, formatted, tgtd, source
):
    job = copying(formatted, 'import', source)
    assert run(middlebox, job).state == 'done'
    # Set the record back to half way, and hold the next relay at its start.
    middlebox.agent.kill()
    path = middlebox.runtime_dir / 'relays' / job.binding_id / 'progress.json'
    record = json.loads(path.read_text())
    record['fields'].update(phase='copying', checkpoint=SIZE // 2)
    path.write_text(json.dumps(record))
    tgtd.process.signal(signal.SIGSTOP)
    middlebox.start()
    (first,) = harness.wait_for(middlebox.relays, 'a relay')
    assert resumes_at(first) == SIZE // 2

    middlebox.agent.kill()
    middlebox.start()
    middlebox.load(copying(formatted, 'import', source, checkpoint=4096))
    middlebox.until(job, lambda status: status.checkpoint == SIZE // 2)
    assert middlebox.relays() == [first]

    first.kill()
    (second,) = harness.wait_for(
        lambda: set(middlebox.relays()) - {first}, 'a new relay'
    )
    assert resumes_at(second) == SIZE // 2
    tgtd.process.signal(signal.SIGCONT)
    middlebox.wait(job, box.State.DONE)


def test_a_wrong_checkpoint_is_found_out_and_not_used_again(
    middlebox, formatted, source
):
    job = copying(formatted, 'import', source, checkpoint=SIZE // 2)
    status = run(middlebox, job)
    assert status.state == 'refused' and 'differs' in status.reason
    assert status.checkpoint == 0
    # Only the checkpoint is new, which is no reason to try again.
    (again,) = middlebox.load(copying(formatted, 'import', source)).volumes
    assert again == status
    middlebox.agent.kill()
    middlebox.start()
    middlebox.wait(job, box.State.DONE)


def test_a_source_that_does_not_fit_is_refused(
    middlebox, formatted, tgtd, target
):
    before = target.path.read_bytes()
    large = tgtd.add_target('large', size=2 * SIZE, chap=PLAIN)
    status = run(middlebox, copying(formatted, 'import', large))
    assert status.state == 'refused' and status.reason
    assert target.path.read_bytes() == before
