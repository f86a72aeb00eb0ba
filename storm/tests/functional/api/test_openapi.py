"""The OpenAPI document is valid and whole, and the server keeps to it."""

import json
import random
import subprocess
import sys

import jsonschema_rs
import openapi_spec_validator
import pytest

from storm.api import faults
from storm.api import microversion
from storm.api import routing
from storm.api import validation
from storm.api import views
from storm.api.schemas import parts
from storm.cmd import openapi
from storm.model import errors

DOCUMENT = routing.describe()
OPERATIONS = [
    operation
    for methods in DOCUMENT['paths'].values()
    for operation in methods.values()
]


def walk(value):
    """Give every object within a JSON value."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from walk(item)


@pytest.mark.parametrize(
    'version',
    [
        *(
            pytest.param(older, marks=pytest.mark.thorough)
            for older in microversion.VERSIONS[:-1]
        ),
        microversion.VERSIONS[-1],
    ],
)
def test_an_independent_validator_takes_it(version, tmp_path):
    path = tmp_path / 'openapi.json'
    openapi.main([f'--microversion={version}', str(path)])
    document = json.loads(path.read_text())
    openapi_spec_validator.validate(document)
    assert document['info']['version'] == version


def test_the_server_and_the_command_give_the_same(api):
    served = api.call('', 'GET', '/openapi.json').json()
    openapi_spec_validator.validate(served)
    assert served.pop('servers') == [{'url': api.url}]
    written = subprocess.check_output(f'{sys.prefix}/bin/storm-openapi')
    assert json.loads(written) == served


def test_a_file_that_cannot_be_written(tmp_path):
    with pytest.raises(SystemExit, match=r'storm-openapi: .*No such file'):
        openapi.main([str(tmp_path / 'missing/openapi.json')])


def test_an_older_document_has_nothing_newer():
    older = routing.describe(microversion.V1_1)
    assert {each.get('x-since') for each in walk(older)} == {
        None,
        '1.0',
        '1.1',
    }
    assert list(older['paths']['/v1/service-types']) == ['get']


def test_only_the_document_of_one_version_counts_on_its_header():
    def promises(document):
        shared = document['components']
        deletion = document['paths']['/v1/service-types/{name}']['delete']
        return (
            shared['parameters']['version']['required'],
            'running_services' in shared['schemas']['Chain']['required'],
            '405' not in deletion['responses'],
        )

    assert all(promises(routing.describe(microversion.NEWEST)))
    assert not any(promises(DOCUMENT))


def test_every_operation_has_a_policy_unless_it_is_public():
    for each in OPERATIONS:
        public = each.get('security') == []
        assert public or each['x-policy'], each['summary']


def test_every_field_and_parameter_is_described():
    for name, schema in DOCUMENT['components']['schemas'].items():
        for each in walk(schema):
            for key, field in each.get('properties', {}).items():
                assert field.get('description'), (name, key)
    for each in walk(DOCUMENT['paths']):
        assert 'in' not in each or each['description'], each


def test_every_error_code_is_explained():
    codes = {
        value.code
        for module in (errors, faults)
        for value in vars(module).values()
        if hasattr(value, 'code') and value is not errors.SchemaMismatch
    }
    assert set(DOCUMENT['x-error-codes']) == codes


def test_patterns_mean_the_same_to_the_server_as_in_ecma_262(api):
    """jsonschema_rs is the other reader. Options have patterns too."""
    patterns = {
        each['pattern']
        for each in walk([DOCUMENT, api.client().service_types.list()])
        if isinstance(each.get('pattern'), str)
    }
    assert len(patterns) > 20
    dice = random.Random(1)
    pieces = [*'a1/,-M \n\t\0\x85\xa0\u2028\ufeff\u0663\N{LOCK}', '2f', 'off']
    texts = [
        ''.join(dice.choices(pieces, k=dice.randint(0, 3))) for _ in range(200)
    ]
    texts += ['1\n', 'a\n', '/a\n', '00000000-0000-0000-0000-000000000000\n']
    for pattern in patterns:
        assert jsonschema_rs.is_valid(
            {'format': 'regex'}, pattern, validate_formats=True
        )
        schema = {'x-expected': 'a match', 'pattern': pattern}
        other = jsonschema_rs.Draft202012Validator(schema)
        for text in texts:
            assert admits(schema, text) == other.is_valid(text), (
                pattern,
                text,
            )


def admits(schema, value):
    try:
        validation.check(value, schema, 'it')
    except errors.Invalid:
        return False
    return True


def test_a_name_has_no_blank_at_either_end():
    blanks = [c for c in map(chr, range(0x10000)) if c.isspace()]
    for blank in blanks:
        assert not admits(parts.NAME, f'{blank}a')
        assert not admits(parts.NAME, f'a{blank}')
    assert admits(parts.NAME, 'a') and admits(parts.NAME, 'a \xa0b')


@pytest.mark.parametrize(
    ('view', 'complaint'),
    [
        (lambda *_: {}, 'required'),
        (lambda *args, real=views.chain: real(*args) | {'new': 1}, "'new'"),
        (lambda *args, real=views.chain: real(*args) | {'mode': 'x'}, 'mode'),
        (lambda *_: raise_(errors.KeyNeeded()), 'no such status'),
        (lambda *_: raise_(errors.VolumeNotBound()), 'not among'),
    ],
)
def test_an_answer_that_strays_is_noticed(
    api, world, answers_conform, monkeypatch, view, complaint
):
    monkeypatch.setattr(views, 'chain', view)
    api.ask('member', 'GET', f'/v1/chains/{world.chain.id}')
    assert complaint in answers_conform[0]
    answers_conform.clear()


def raise_(error):
    raise error
