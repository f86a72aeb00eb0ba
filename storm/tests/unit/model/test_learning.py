"""Drafts of rules. The system tests replay one through a real monitor."""

import datetime
import random
import re

import pytest

from storm.model import errors
from storm.model import learning
from storm.model import rules

START = datetime.datetime(2030, 1, 31, tzinfo=datetime.UTC)


def access(kind, path, old_path=None, seconds=0):
    time = START + datetime.timedelta(seconds=seconds)
    event = {'time': time.isoformat(), 'type': kind, 'path_hex': path.hex()}
    if old_path:
        event['old_path_hex'] = old_path.hex()
    return learning.Access.of(event)


def learnt(*accesses):
    (rule,) = rules.parse(learning.draft('a', accesses).encode()).rules
    return rule


def names_in(glob):
    """Read a glob that must have no wildcard."""

    def byte(found):
        assert found[3] is None, glob
        return bytes.fromhex(found[1].decode()) if found[1] else found[2]

    path = re.sub(rb'\\x(..)|\\(.)|([*?[])', byte, glob.encode())
    return tuple(filter(None, path.split(b'/')))


def test_what_would_differ_the_next_time_is_left_out():
    rule = learnt(
        access('create', b'/opt'),
        access('create', b'/opt/.x8Zq'),
        access('write', b'/opt/.x8Zq'),
        access('rename', b'/opt/tool', b'/opt/.x8Zq'),
        access('attr', b'/opt/tool'),
        access('create', b'/tmp/lock'),
        access('delete', b'/tmp/lock'),
        access('delete', b'/var/log/wtmp', seconds=1000),
    )
    assert rule.steps == (
        rules.Step(('rename', 'attr'), ('/opt/tool',)),
        rules.Step(('delete',), ('/var/log/wtmp',)),
    )
    assert rule.within == 34 * 60


def test_many_files_are_counted_by_directory():
    many = [access('write', b'/home/a/%d' % n) for n in range(1500)]
    assert learnt(*many, access('create', b'/home/note')).steps == (
        rules.Step(('write',), ('/home/a',), 1000),
        rules.Step(('create',), ('/home/note',)),
    )


def test_no_rule_spans_more_than_a_day():
    with pytest.raises(errors.Invalid, match='more than 24h'):
        learnt(access('write', b'/a'), access('write', b'/b', seconds=90000))


@pytest.mark.parametrize('seed', range(30))
def test_any_stretch_gives_a_draft_that_it_meets(seed):
    dice = random.Random(seed)
    odd = [b' ', b'count', b'#', b'**', b'"', b'\\', b'\n', b'\xff' * 255]
    names = odd + [
        dice.randbytes(5).translate(None, b'/\0.') or b'a' for _ in range(9)
    ]

    def path():
        return b'/' + b'/'.join(dice.choices(names, k=dice.randint(1, 4)))

    stretch = [
        access(kind, path(), path() if kind == 'rename' else None)
        for kind in dice.choices(rules.TYPES, k=dice.choice([1, 20, 300]))
    ]
    for step in learnt(*stretch).steps:
        (place,) = map(names_in, step.globs)
        met = {
            each.path
            for each in stretch
            if each.type in step.types and each.path[: len(place)] == place
        }
        assert len(met) >= step.count
