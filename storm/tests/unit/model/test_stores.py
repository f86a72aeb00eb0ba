import random

import pytest

from storm import model
from storm.model import dispersal
from storm.model import errors
from storm.model import pipeline
from storm.model.catalogue import BUILT_IN

MIB = 1 << 20


def stack(text):
    return [model.Service.parse(part) for part in text.split()]


@pytest.mark.parametrize(
    'text',
    [
        'disperse',
        'disperse,members=2,parity=0,block-size=8K,size=8K',
        'disperse,members=16,parity=4,timeout=3,rebuild-rate=1G',
        'dedup,size=4096T,index-memory=64K replicate',
        'monitor dedup encrypt disperse,members=6,parity=2',
        'monitor,box=own encrypt disperse',
    ],
)
def test_stacks_that_run(text):
    pipeline.check(stack(text), model.Mode.ACTIVE, BUILT_IN)


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        ('disperse,members=17', 'from 2 to 16'),
        ('disperse,members=2', 'parity=1 takes members=3'),
        ('disperse,members=4,parity=2', 'parity=2 takes members=5'),
        ('disperse,members=16,parity=5', 'parity must be'),
        ('disperse,block-size=8K,size=12K', 'multiple of 8K'),
        ('disperse,retire=a', 'for storm-relay alone'),
        ('dedup,salvage=yes', 'for storm-relay alone'),
        ('dedup,size=1000', 'multiple of 4K'),
        ('dedup,size=4097T', 'at most 4096T'),
        ('dedup,index-memory=1K', 'from 64K'),
        ('encrypt disperse,size=16M', 'more than the 16M'),
        ('encrypt dedup', 'needs plaintext'),
        ('dedup monitor', 'needs plaintext'),
        ('dedup replicate,only=/a', 'needs plaintext'),
        ('disperse encrypt', 'must come last'),
        ('dedup disperse,box=own', 'let the two share one'),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(errors.Invalid, match=cause):
        pipeline.check(stack(text), model.Mode.ACTIVE, BUILT_IN)


def test_a_relay_gets_the_parity_and_no_count():
    (service,) = stack('disperse,members=5,box=own,size=1G')
    relayed = pipeline.for_relay(service, BUILT_IN)
    assert str(relayed) == 'disperse,size=1G,parity=1'


def test_only_parity_and_block_size_decide_what_is_stored():
    def imprint(text):
        return pipeline.imprint(stack(text), BUILT_IN)

    plain = imprint('dedup disperse')
    assert plain == imprint(
        'dedup,size=1T,index-memory=1M '
        'disperse,members=9,parity=1,size=1G,timeout=1,rebuild-rate=1M'
    )
    assert plain != imprint('dedup disperse,parity=0')
    assert plain != imprint('dedup disperse,block-size=8K')


def test_the_topmost_store_is_dedup_s():
    services = stack('monitor dedup encrypt disperse')
    assert pipeline.top_store(services, BUILT_IN) == services[1]
    assert pipeline.above_store(services, BUILT_IN) == (services[0],)
    assert pipeline.top_store(stack('encrypt replicate'), BUILT_IN) is None


def test_an_import_gets_room_for_each_store_and_no_less_than_its_size():
    dice = random.Random(1)

    def size(text, data):
        return pipeline.volume_size(stack(text), BUILT_IN, data)

    for _ in range(100):
        data = 512 * dice.randrange(1, 1 << dice.randint(1, 32))
        assert size('encrypt', data) == data + 16 * MIB
        assert 0.85 * size('dedup', data) > data + 12 * MIB
        assert size('encrypt disperse', data) >= data + 16 * MIB
        assert 0.85 * 2 * size('disperse', data) > data + 12 * MIB
        assert size('dedup encrypt disperse', data) % 512 == 0
    assert size('disperse', 1 << 40) == 1 << 40


@pytest.mark.parametrize(
    ('service', 'backends', 'shared'),
    [
        ('disperse', 'abc', None),
        ('disperse', 'abb', '2 of its members share the back end b'),
        ('disperse,members=6,parity=2', 'abcabc', None),
        ('disperse,members=6,parity=2', 'abcaba', '3 of its members'),
        ('disperse,parity=0', 'abc', None),
    ],
)
def test_more_than_parity_on_one_back_end_is_reported(
    service, backends, shared
):
    members = [
        model.Member(
            project_id='p',
            chain_id='c',
            binding_id='b',
            role=model.Role.MEMBER,
            stage=model.Stage.ACTIVE,
            backend=backend,
        )
        for backend in backends
    ]
    said = dispersal.sharing(model.Service.parse(service), members)
    assert said.startswith(shared) if shared else said is None
