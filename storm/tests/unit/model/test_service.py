import random

import pytest

from storm.model import Service
from storm.model import errors


@pytest.mark.parametrize(
    ('text', 'name', 'options'),
    [
        ('encrypt', 'encrypt', []),
        ('m,watch=/a,watch=/b', 'm', [('watch', '/a'), ('watch', '/b')]),
        ('m,watch=/a,,b', 'm', [('watch', '/a,b')]),
        ('m,watch=/a,,,alert=b', 'm', [('watch', '/a,'), ('alert', 'b')]),
        ('m,watch=,,,,', 'm', [('watch', ',,')]),
        ('m,watch=a=b', 'm', [('watch', 'a=b')]),
        ('m,watch=', 'm', [('watch', '')]),
        ('/lib/a,,b.so,k=v', '/lib/a,b.so', [('k', 'v')]),
    ],
)
def test_parse(text, name, options):
    assert Service.parse(text) == Service(name, tuple(options))


@pytest.mark.parametrize('text', ['', ',a=b', 'm,', 'm,watch', 'm,=x'])
def test_malformed_text_is_refused(text):
    with pytest.raises(errors.InvalidService):
        Service.parse(text)


@pytest.mark.parametrize('seed', range(5))
def test_any_values_survive_text_and_json(seed):
    rng = random.Random(seed)
    for _ in range(200):
        options = [
            (rng.choice('ab'), ''.join(rng.choices(',= \né', k=length)))
            for length in rng.choices(range(6), k=rng.randrange(5))
        ]
        service = Service('s', tuple(options))
        assert Service.parse(str(service)) == service
        stored = Service.from_dict(service.to_dict())
        for key in 'ab':
            assert stored.values(key) == service.values(key)
