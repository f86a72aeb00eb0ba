"""A plugin's declaration, and the rules of a stack that has plugins."""

import itertools
import json
import random

import pytest

from storm import model
from storm.model import catalogue
from storm.model import errors
from storm.model import pipeline

OPTION = {
    'name': 'level',
    'description': 'How much.',
    'choices': ['low', 'high'],
    'default': 'low',
    'required': False,
    'repeatable': False,
}
ANSWER = {
    'version': 1,
    'name': 'meter',
    'description': '',
    'options': [OPTION],
    'formats': False,
    'transforms': False,
    'passive': True,
}


def plugin(name, image=None, **answer):
    declaration = model.Declaration.from_dict(ANSWER | answer)
    return model.Plugin(
        project_id='p',
        name=name,
        path=f'/opt/a,{name}.so',
        image=image,
        declaration=declaration,
    ).service_type


TYPES = catalogue.Catalogue(
    [
        plugin('meter'),
        plugin('cipher', transforms=True),
        plugin('pack', formats=True, passive=False),
        plugin('red', 'red-image'),
        plugin('rose', 'red-image'),
        plugin('blue', 'blue-image', transforms=True),
        plugin('keyed', options=[OPTION | {'required': True}]),
        *(plugin(f'n{number}') for number in range(9)),
    ]
)


def stack(text):
    return tuple(map(model.Service.parse, text.split()))


def test_a_declaration_is_stored_as_it_came():
    answer = ANSWER | {'needs_plaintext': True, 'uses_classes': True}
    declaration = model.Declaration.from_dict(answer)
    assert json.loads(json.dumps(declaration.to_dict())) == answer


@pytest.mark.parametrize('options', ['', ',box=own'])
def test_a_plugin_may_need_plaintext(options):
    reader = plugin('reader', needs_plaintext=True)
    types = catalogue.Catalogue([reader, plugin('meter')])
    pipeline.check_order(stack(f'reader{options} encrypt meter'), types)
    with pytest.raises(errors.InvalidOrder, match='reader needs plaintext'):
        pipeline.check_order(stack(f'encrypt reader{options}'), types)


@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        ({'version': 2}, 'version 2'),
        ({'transforms': None}, 'transforms'),
        ({'description': 'x' * 1025}, '1024 characters'),
        ({'description': '\ud800'}, 'other than text'),
        ({'options': [OPTION] * 2}, 'twice'),
        ({'options': [OPTION] * 65}, 'more than 64'),
        ({'options': [OPTION | {'name': 'box'}]}, 'reserves'),
        ({'options': [OPTION | {'name': 'a=b'}]}, 'letters'),
    ],
)
def test_bad_declarations(change, cause):
    with pytest.raises(errors.InvalidService, match=cause):
        model.Declaration.from_dict(ANSWER | change)


def test_a_box_may_answer_anything():
    junk = [None, True, 7, 1.5, '', [], [None], [[]], {}, {'name': 1}]
    answers = list(junk)
    for value in junk:
        answers += [ANSWER | {key: value} for key in ANSWER]
        answers += [
            ANSWER | {'options': [OPTION | {k: value}]} for k in OPTION
        ]
    for answer in answers:
        try:
            declaration = model.Declaration.from_dict(answer)
        except errors.InvalidService:
            continue
        stored = json.loads(json.dumps(declaration.to_dict()))
        assert model.Declaration.from_dict(stored) == declaration


@pytest.mark.parametrize(
    ('text', 'boxes'),
    [
        ('', [(None, '')]),
        ('meter encrypt', [(None, 'meter encrypt')]),
        ('meter,box=shared n1', [(None, 'meter n1')]),
        ('meter,box=own', [(None, 'meter')]),
        ('n1 meter,box=own n2', [(None, 'n1'), (None, 'meter'), (None, 'n2')]),
        ('red encrypt rose', [('red-image', 'red encrypt rose')]),
        ('encrypt red meter', [('red-image', 'encrypt red'), (None, 'meter')]),
        ('red blue', [('red-image', 'red'), ('blue-image', 'blue')]),
    ],
)
def test_layouts(text, boxes):
    assert boxes == [
        (box.image, ' '.join(service.name for service in box.services))
        for box in pipeline.layout(stack(text), TYPES)
    ]


def test_a_layout_keeps_every_service_in_order_and_in_its_image():
    rng = random.Random(4)
    names = ['meter', 'encrypt', 'red', 'rose', 'blue', 'n1']
    for _ in range(300):
        chosen = rng.sample(names, rng.randint(1, len(names)))
        text = ' '.join(n + rng.choice(['', '', ',box=own']) for n in chosen)
        boxes = pipeline.layout(stack(text), TYPES)
        assert sum((box.services for box in boxes), ()) == stack(text)
        for box in boxes:
            for service in box.services:
                kind = TYPES[service.name]
                assert kind.path is None or kind.image == box.image
                assert not service.options or box.services == (service,)


def test_the_relay_gets_a_path_and_no_box():
    (service,) = stack('meter,box=own,level=high')
    given = str(pipeline.for_relay(service, TYPES))
    assert given == '/opt/a,,meter.so,level=high'


@pytest.mark.parametrize(
    ('mode', 'text'),
    [
        ('forward', ''),
        ('passive', 'meter,box=own cipher'),
        ('active', 'cipher,box=own encrypt'),
        ('active', 'encrypt,box=own meter'),
        ('active', 'pack encrypt cipher'),
        ('active', 'keyed,level=high'),
    ],
)
def test_stacks_that_run(mode, text):
    pipeline.check(stack(text), model.Mode(mode), TYPES)


@pytest.mark.parametrize(
    ('mode', 'text', 'cause'),
    [
        ('forward', 'meter', 'runs no service'),
        ('passive', 'meter encrypt', 'encrypt cannot run in passive'),
        ('active', 'meter,level=mid', 'low or high'),
        ('active', 'meter,colour=red', 'takes level, box'),
        ('active', 'meter,box=mine', 'own or shared'),
        ('active', 'keyed', 'level is required'),
        ('active', 'cipher monitor', 'must come before cipher'),
        ('active', 'cache cipher', 'must come after cipher'),
        ('active', 'pack,box=own encrypt', 'later middle-box'),
        ('active', 'encrypt meter,box=own cipher', 'later middle-box'),
        ('active', 'red encrypt blue', 'later middle-box'),
        ('active', ' '.join(f'n{n},box=own' for n in range(9)), 'at most 8'),
    ],
)
def test_refusals_name_the_cause(mode, text, cause):
    with pytest.raises(errors.Invalid, match=cause):
        pipeline.check(stack(text), model.Mode(mode), TYPES)


def test_stacks_have_one_imprint_just_if_they_store_data_alike():
    groups = [
        ['', 'meter', 'meter,level=high red'],
        [
            'encrypt',
            'meter encrypt,discard=on,box=own',
            'encrypt,sector-size=512',
        ],
        ['encrypt,sector-size=4096'],
        ['cipher', 'cipher,level=low meter'],
        ['cipher,level=high'],
        ['cipher encrypt', 'cipher meter encrypt'],
        ['encrypt cipher'],
    ]
    texts = [(n, text) for n, group in enumerate(groups) for text in group]
    for (one, first), (other, second) in itertools.combinations(texts, 2):
        imprints = {pipeline.imprint(stack(t), TYPES) for t in (first, second)}
        assert (len(imprints) == 1) == (one == other), (first, second)
