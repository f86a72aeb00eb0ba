"""What a box says of stores and caches, checked without a connection."""

import dataclasses
import json

import pytest

from storm import model
from storm.rpc import box
from storm.rpc import box_replies
from storm.rpc.box_transport import Reply
from storm.tests import insights

NOW = 1_700_000_000_000
MAIN = box.Version(name='main', kind='volume', parent='s', time_ms=NOW)
SNAPSHOT = box.Version(name='s', kind='snapshot', origin='main')
STORE = box.StoreStatus(services=('dedup',), exports=(model.new_id(),))
MEMBER = box.MemberStatus(name='a', state='failed', reason='gone')
LEAK = box.Leak(captured=1, blocks_ppb=1, worst_blocks_ppb=2, files_ppb=3)
LEAKAGE = box.Leakage(members=1, rows=(LEAK,), time_ms=NOW)

replace = dataclasses.replace


def reply(code=200, **document):
    text = json.dumps(document | {'now_ms': NOW}, default=dataclasses.asdict)
    return Reply(code, text.encode(), None)


def status(**fields):
    volume = box.VolumeStatus(
        binding_id='b', digest=None, state='serving', **fields
    )
    said = reply(generation=1, volumes=[volume])
    return box_replies.status(said, NOW).volumes[0]


def versions(*listed, sent=NOW):
    return box_replies.versions(reply(revision=1, versions=listed), sent)


def leakage(**changes):
    return box_replies.leakage(reply(leakage=replace(LEAKAGE, **changes)), NOW)


def members(*listed, **fields):
    return status(dispersal=box.DispersalStatus(members=listed, **fields))


def test_what_is_sound_comes_through():
    assert status(store=STORE).store == STORE
    assert members(MEMBER).dispersal.members == (MEMBER,)
    assert versions(SNAPSHOT, MAIN).versions == (SNAPSHOT, MAIN)
    assert leakage() == LEAKAGE
    assert box_replies.leakage(reply(leakage=None), NOW) is None


def test_times_are_put_by_the_callers_clock():
    later = versions(SNAPSHOT, MAIN, sent=NOW + 60_000)
    assert later.find('main').time_ms == NOW + 60_000


def test_texts_are_made_printable_and_numbers_whole():
    found = members(replace(MEMBER, name='\x1b[2J', size=5.0)).dispersal
    assert (found.members[0].name, repr(found.members[0].size)) == (
        '?[2J',
        '5',
    )
    assert leakage(transforms=('a\nb',)).transforms == ('a?b',)


@pytest.mark.parametrize(
    'read',
    [
        lambda: status(store=replace(STORE, services=())),
        lambda: status(store=replace(STORE, services=('<b>',))),
        lambda: status(store=replace(STORE, bytes_used=-1)),
        lambda: status(store=replace(STORE, bytes_saved=1 << 63)),
        lambda: status(store=replace(STORE, exports=('../x',))),
        lambda: status(store=replace(STORE, exports=STORE.exports * 65)),
        lambda: members(*[MEMBER] * (box.MAX_LISTED_MEMBERS + 1)),
        lambda: members(replace(MEMBER, name='x' * 256)),
        lambda: members(parity=5),
        lambda: versions(SNAPSHOT),
        lambda: versions(MAIN, SNAPSHOT),
        lambda: versions(replace(SNAPSHOT, parent='s'), MAIN),
        lambda: versions(SNAPSHOT, MAIN, SNAPSHOT),
        lambda: versions(SNAPSHOT, MAIN, replace(MAIN, name='a b')),
        lambda: versions(SNAPSHOT, replace(MAIN, time_ms=1 << 60)),
        lambda: leakage(members=2),
        lambda: leakage(rows=(replace(LEAK, files_ppb=10**9 + 1),)),
        lambda: leakage(basis='guess'),
    ],
)
def test_what_is_not_is_refused(read):
    with pytest.raises(box_replies.BoxError, match='malformed'):
        read()


def test_only_a_final_no_is_a_refusal():
    for final in True, False:
        with pytest.raises(box_replies.BoxError, match='full') as caught:
            box_replies.versions(reply(409, error='full', final=final), NOW)
        assert isinstance(caught.value, box_replies.Refused) == final


def insight(part, **changes):
    said = replace(getattr(insights.REPORT, part), **changes)
    report = replace(insights.REPORT, **{part: said})
    return box_replies.insight(reply(**vars(report)))


def test_a_report_comes_through_whole_and_printable():
    assert insight('cache') == insights.REPORT
    cache = insight('cache', disk_reason='a\x1bb', hits=2.0).cache
    assert (cache.disk_reason, repr(cache.hits)) == ('a?b', '2')


@pytest.mark.parametrize(
    ('part', 'changes'),
    [
        ('traffic', {'classes': insights.TRAFFIC.classes * 2}),
        ('traffic', {'classes': (box.ClassTraffic(io_class=33),)}),
        ('traffic', {'lifetimes': insights.TRAFFIC.lifetimes[::-1]}),
        ('traffic', {'lifetimes': (box.Lifetime(from_ms=5, to_ms=5),)}),
        ('traffic', {'source': '<b>'}),
        ('traffic', {'live_bytes': float('nan')}),
        ('cache', {'shares': insights.CACHE.shares[:1] * 2}),
        ('cache', {'classes': insights.CACHE.classes[::-1]}),
        ('cache', {'misses': -1}),
        ('cache', {'log_reason': 'x' * 501}),
    ],
)
def test_a_report_that_makes_no_sense_is_refused(part, changes):
    with pytest.raises(box_replies.BoxError, match='malformed'):
        insight(part, **changes)
