"""A real agent's samples of a real relay."""

import dataclasses
import sys

import pytest

import harness
from storm import model
from storm.rpc import box
from storm.tests.functional.middlebox import support

HASTY_AGENT = (
    'from storm.rpc import box; box.SAMPLE_SECONDS = 0.1;'
    'from storm.cmd import box_agent; box_agent.main()'
)


@pytest.fixture
def volume(volume):
    return dataclasses.replace(volume, services=(), key_ref=None, key=None)


def test_io_is_counted_across_relays_and_wakes_no_conductor(
    middlebox, volume, target
):
    def samples(binding_id=volume.binding_id):
        return middlebox.client.samples(middlebox.endpoint, binding_id, 3600)

    def total(field):
        return sum(getattr(each, field) for each in samples())

    def write_and_wait_for(expected):
        count = len(samples())
        harness.wait_for(lambda: len(samples()) > count, 'a sample')
        commands = '-c', 'write 0 8k', '-c', 'read 0 4k'
        harness.run('qemu-io', '-f', 'raw', *commands, support.url(target))
        harness.wait_for(lambda: total('read_bytes') >= expected // 2, 'reads')
        assert total('written_bytes') == expected

    def tag():
        news = middlebox.client.poll(middlebox.endpoint, None, None, 0)
        return news.status_tag

    middlebox.agent.kill()
    middlebox.command[:3] = sys.executable, '-c', HASTY_AGENT
    middlebox.start()
    middlebox.load(volume)
    middlebox.wait(volume, box.State.SERVING)
    before = tag()
    write_and_wait_for(8192)
    assert tag() == before
    assert total('read_us') > 0 < total('write_us')

    (relay,) = middlebox.relays()
    relay.kill()
    harness.wait_for(
        lambda: [each for each in middlebox.relays() if each != relay],
        'another relay',
    )
    middlebox.wait(volume, box.State.SERVING)
    write_and_wait_for(2 * 8192)
    assert (total('reads'), total('writes'), total('errors')) == (2, 2, 0)
    assert samples(model.new_id()) == []
