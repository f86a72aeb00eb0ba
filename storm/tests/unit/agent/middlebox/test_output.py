import os
import random

from storm.agent.middlebox import journal
from storm.agent.middlebox import output
from storm.agent.middlebox import relay
from storm.rpc import box


def test_lines_arrive_whole_however_they_are_written(tmp_path):
    chance = random.Random(1)
    lines = [chance.randbytes(20).replace(b'\n', b'') for _ in range(300)]
    rest, delivered = b'\n'.join(lines), []
    pipe = output.create(tmp_path / 'log')
    collector = output.Collector(tmp_path / 'log', delivered.extend)
    collector.start()
    while rest:
        rest = rest[os.write(pipe, rest[: chance.randint(1, 50)]) :]
    os.close(pipe)
    collector.finish()
    assert delivered == lines


def test_the_plain_file_of_an_older_relay_is_read_and_emptied(tmp_path):
    delivered = []
    (tmp_path / 'log').write_bytes(b'storm-relay: old\n')
    collector = output.Collector(tmp_path / 'log', delivered.extend)
    collector.start()
    collector.finish()
    assert delivered == [b'storm-relay: old']
    assert not (tmp_path / 'log').read_bytes()


def test_a_journal_keeps_the_newest_lines_within_its_size(tmp_path):
    log = journal.Journal(tmp_path)
    for number in range(2000):
        log.add([b'%d %s' % (number, b'\xff\r' * number)])
    lines = log.tail(100)
    assert [int(x.text.split()[0]) for x in lines] == list(range(1900, 2000))
    assert len(lines[-1].text) == box.MAX_LOG_LINE_BYTES
    kept = sum(each.stat().st_size for each in tmp_path.iterdir())
    assert kept < 3 * journal.SEGMENT_BYTES


def test_the_reason_is_the_relays_and_not_a_plugins_chatter():
    lines = [b'chatter storm-relay: no disk; try --force', b'more chatter']
    assert relay.Ending.of(1, lines) == relay.Ending(1, 'no disk')
    assert relay.Ending.of(-11, lines).crashed
    assert not relay.Ending.of(-9, lines).crashed
    assert relay.Ending.of(None, [b'storm-relay: x crashed: SIGBUS']).crashed
