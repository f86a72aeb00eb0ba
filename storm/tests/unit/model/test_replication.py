import dataclasses
import datetime

import pytest

from storm import model
from storm.model import errors
from storm.model import pipeline
from storm.model import replication
from storm.model.catalogue import BUILT_IN

replace = dataclasses.replace

SET = model.ReplicaSet(
    project_id='p',
    chain_id='c',
    services=(model.Service('replicate'),),
    authority=model.Authority.RECORDS,
    health=model.Health.HEALTHY,
)
STOPPED = replace(SET, health=model.Health.UNPROVEN)
ORIGINAL = model.Member(
    project_id='p',
    chain_id='c',
    binding_id=SET.id,
    role=model.Role.ORIGINAL,
    stage=model.Stage.ACTIVE,
    state=model.MemberState.IN_SYNC,
    synced_at=model.now(),
)
COPY = replace(ORIGINAL, id='copy', role=model.Role.COPY)


@pytest.mark.parametrize(
    'option',
    [
        'copies=1',
        'copies=4',
        'timeout=0',
        'witness=iscsi://x/y/1',
        'rebuild-rate=2000G',
        'only=/srv/../etc',
        'only=/srv/[a',
        pytest.param(','.join(['only=/srv'] * 257), id='257 globs'),
    ],
)
def test_options_that_a_chain_does_not_take(option):
    service = model.Service.parse(f'replicate,{option}')
    with pytest.raises(errors.InvalidService, match=option.split('=')[0]):
        pipeline.check([service], model.Mode.ACTIVE, BUILT_IN)


def test_the_number_of_copies_is_not_for_the_relay():
    service = model.Service.parse('replicate,copies=3,timeout=5,box=own')
    assert str(pipeline.for_relay(service, BUILT_IN)) == 'replicate,timeout=5'
    assert replace(SET, services=(service,)).copies == 3


@pytest.mark.parametrize(
    'change',
    [
        {'lost': True},
        {'stage': model.Stage.ASIDE},
        *({'state': s} for s in model.MemberState if s != ORIGINAL.state),
    ],
)
def test_only_an_original_in_sync_is_current(change):
    doubtful = [replace(ORIGINAL, **change), COPY]
    assert replication.why_stale(SET, [ORIGINAL, COPY]) is None
    assert replication.why_stale(SET, doubtful)
    alone = replace(SET, authority=model.Authority.ORIGINAL)
    assert replication.why_stale(alone, doubtful) is None


@pytest.mark.parametrize(
    ('replicas', 'change', 'why'),
    [
        (SET, {}, 'only while the volume is stopped'),
        (STOPPED, {'partial': True}, 'only some files'),
        (STOPPED, {'synced_at': None}, 'not known to hold a whole'),
        (STOPPED, {'lost': True}, 'is lost'),
        (STOPPED, {'role': model.Role.WITNESS}, 'holds no data'),
    ],
)
def test_choices_that_are_refused(replicas, change, why):
    with pytest.raises(errors.StormError, match=why):
        replication.choose(replicas, [ORIGINAL], replace(COPY, **change))


def test_a_choice_is_later_than_the_last_whatever_the_clock():
    ahead = model.now() + datetime.timedelta(days=1)
    order = replication.choose(replace(STOPPED, chosen_at=ahead), [COPY], COPY)
    assert order['choice'] == COPY.id and order['chosen_at'] > ahead


def test_the_last_whole_copy_is_not_rebuilt():
    members = [ORIGINAL, replace(COPY, partial=True)]
    replication.check_rebuild(SET, members, members[1])
    with pytest.raises(errors.Conflict, match='no whole copy'):
        replication.check_rebuild(SET, members, ORIGINAL)
