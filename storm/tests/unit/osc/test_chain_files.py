import pathlib
import random
import textwrap

import pytest
import yaml

from storm import model
from storm.model import catalogue
from storm.model import pipeline
from storm.osc import chain_files
from storm.osc import yaml_text
from storm.osc.text_files import Mistake

ETC = pathlib.Path(__file__).parents[4] / 'etc'
CLEAN = """\
name: vault
services:
  - name: monitor
    options:
      watch: [/etc, /café]
      rules: |
        # Mine.

        alert /etc/shadow
  - encrypt,discard=on
"""
MONITOR = 'services:\n- name: monitor\n  options:\n'
PIECES = [
    *'on off no null ~ 010 0x1F 1:30 1e3 2030-01-31 --- ... << ='.split(),
    *'#:-?*&!|>%@`"\'\\[]{},aé日😀 \t\n\r\x1b\x85\xa0\u2028\u202e\ufeff',
    *('\n', '\n\n', '\n\t', '\n  ', ': ', ' #'),
]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content):
        data = content.encode() if isinstance(content, str) else content
        pathlib.Path('chain.yaml').write_bytes(data)
        return chain_files.load('chain.yaml', read.warnings.append).settings

    read.warnings = []
    return read


def test_a_cache_and_its_classes_stay_text(load):
    chain = load(
        'services:\n'
        '- name: insight\n'
        '  options: {source: off, class: [0:/var/log, 32:~/keys]}\n'
        '- name: cache\n'
        '  options: {shares: 25:50:25, prefetch: 0}\n'
    )
    assert [each['options'] for each in chain['services']] == [
        {'source': ['off'], 'class': ['0:/var/log', '32:~/keys']},
        {'shares': ['25:50:25'], 'prefetch': ['0']},
    ]
    (warning,) = load.warnings
    assert '~ is not a home directory' in warning
    written = chain_files.dump({'name': '', **chain})
    assert load(written) == chain
    assert (
        yaml.safe_load(written)['services'][1]['options']['shares']
        == '25:50:25'
    )


def test_the_example_is_a_valid_chain():
    chain = chain_files.load(f'{ETC}/chains/vault.yaml', pytest.fail).settings
    services = [model.Service.from_dict(each) for each in chain['services']]
    pipeline.check(services, model.Mode(chain['mode']), catalogue.BUILT_IN)
    assert services[0].values('rules') == [
        (ETC / 'rules/ganiw.rules').read_text()
    ]


@pytest.mark.parametrize(
    'saved',
    [
        '\ufeff' + CLEAN,
        CLEAN.replace('\n', '\r\n'),
        CLEAN.replace('\n', '\r'),
        CLEAN.replace('\n', '\r\r\n'),
        textwrap.indent(CLEAN, '   '),
        CLEAN.replace('\n', ' \t\n'),
        CLEAN + '\n \n\t\r\n',
        CLEAN.rstrip(),
        f'---\n{CLEAN}---\n',
        CLEAN.replace('\n', '\r\n').encode('utf-16'),
    ],
    ids=range(10),
)
def test_a_file_from_any_editor_reads_alike(load, saved):
    rules = '# Mine.\n\nalert /etc/shadow\n'
    assert load(saved) == {
        'name': 'vault',
        'description': '',
        'mode': 'active',
        'services': [
            {
                'name': 'monitor',
                'options': {'watch': ['/etc', '/café'], 'rules': [rules]},
            },
            {'name': 'encrypt', 'options': {'discard': ['on']}},
        ],
    }


def test_values_stay_as_they_were_typed(load):
    typed = 'on off No 010 0x10 1_000 1.50 1:30 2030-01-31 .inf'.split()
    text = f'services:\n- name: 007\n  options:\n    on: [{", ".join(typed)}]'
    assert load(text)['services'] == [
        {'name': '007', 'options': {'on': typed}}
    ]


def test_an_alias_repeats_a_value(load):
    (service,) = load(f'{MONITOR}    watch: &a [/a]\n    alert: *a')[
        'services'
    ]
    assert service['options'] == {'watch': ['/a'], 'alert': ['/a']}


def test_what_is_written_is_read_back_exactly(load):
    dice = random.Random(7)

    def text():
        return ''.join(dice.choices(PIECES, k=dice.randrange(6)))

    for _ in range(200):
        options = {
            f'k{text()}': [text() for _ in range(dice.randint(1, 2))]
            for _ in range(dice.randrange(3))
        }
        chain = {
            'name': f'n{text()}',
            'description': text(),
            'mode': 'passive',
            'services': [{'name': 'mine', 'options': options}],
        }
        unicode = dice.random() < 0.7
        written = chain_files.dump(chain, unicode=unicode)
        assert load(written) == chain, written
        assert unicode or written.isascii()
        assert written.replace('\n', '').replace('\t', '').isprintable()
        # Other programs, which do guess at types, read the same text.
        (service,) = yaml.safe_load(written)['services']
        for key, value in service.get('options', {}).items():
            assert options[key] in (value, [value])


def test_rules_are_written_as_a_block(load):
    rules = 'rule a\n\twrite /café\nend\n'
    service = {'name': 'monitor', 'options': {'rules': [rules]}}
    chain = {'name': 'a', 'description': '', 'mode': 'active'}
    assert chain_files.dump(chain | {'services': [service]}) == (
        'version: 1\nname: a\nmode: active\nservices:\n  - name: monitor\n'
        '    options:\n      rules: |\n        rule a\n        \twrite /café\n'
        '        end\n'
    )


def test_rule_files_are_found_beside_the_chain_file(tmp_path):
    (tmp_path / 'a').write_bytes(b'\xef\xbb\xbfversion 1\r\nwatch /a\r\n\r\n')
    (tmp_path / 'b').write_text('version 1\nwatch ~/b')
    for text in (
        f'{MONITOR}    rules:\n      file: [a, b]',
        'services:\n- monitor,rules=a,rules=b',
    ):
        (tmp_path / 'chain').write_text(text)
        warnings = []
        file = chain_files.load(str(tmp_path / 'chain'), warnings.append)
        assert file.settings['services'][0]['options'] == {
            'rules': ['version 1\nwatch /a\nwatch ~/b\n']
        }
        assert 'not a home directory' in warnings[0]


@pytest.mark.parametrize(
    ('value', 'warning'),
    [
        ('/etc, /home', 'each path by itself'),
        ('\n      /etc\n      /home', 'each path by itself'),
        ('\n      -/etc', 'each path by itself'),
        ('/cafe\u0301', 'as macOS'),
    ],
)
def test_what_is_hardly_meant_is_pointed_out(load, value, warning):
    load(f'{MONITOR}    watch: {value}')
    (said,) = load.warnings
    assert warning in said


MISTAKES = [
    ('# nothing', None, 'it is empty'),
    ('- a', 1, 'a chain must be lines of'),
    ('name: a', 1, 'services must be a list'),
    ('name: a\nservices:', 2, '"services: []" for none'),
    ('x: y\nversion: 2', 2, 'version 1 only'),
    ('name: a\nServces: []', 2, 'did you mean services?'),
    ('name: a\nservices: []\nname: b', 3, 'name was given in line 1'),
    ('services: []\n---\nservices: []', 3, 'a second document'),
    ('services:\n\t- encrypt', 2, 'a tab'),
    ('```yaml\nservices: []\n```', 1, 'a code fence'),
    ('name:\xa0a\nservices: []', 2, 'line 1 has the invisible'),
    ('mode: a\nname:\xa0a\nservices: []', 2, 'character U+00A0'),
    ('services:\n\xa0\xa0- name: a', 2, 'U+00A0 in column 1'),
    ('name: a\rmode: active\rservice: []', 3, 'did you mean services?'),
    ('name: a\n mode: active', 2, 'check the indentation'),
    ('services:\n  - a\n - b', 3, 'check the indentation'),
    ('name: a\nmode\nservices: []', 2, "expected ':'"),
    ('mode: a\nname: "a\nservices: []\n', 2, 'quoted scalar'),
    ('mode: a\nservices: [a,\nname: a\n', 2, 'flow sequence'),
    ('name: a\nmode: \x1b[2J', 2, 'a control character'),
    (b'name: a\ndescription: caf\xe9', 2, 'not UTF-8'),
    ('services:\n- encrypt:\n    discard: on', 2, 'starts "- name: NAME"'),
    ('services:\n- name: a\n  discard: on', 3, 'there can be name, options'),
    ('services:\n- a\n-\n', 3, 'a service has no value'),
    ('services:\n- encrypt,discard', 2, 'expected KEY=VALUE'),
    (f'{MONITOR}    watch: /a\n    watch: /b', 5, 'go in one list'),
    (f'{MONITOR}    watch:', 4, 'watch has no value'),
    (f'{MONITOR}    watch: []', 4, 'watch has no value'),
    (f'{MONITOR}    watch: ~', 4, 'watch has no value'),
    (f'{MONITOR}    watch: *.pem', 4, 'a value that starts with *'),
    (f'{MONITOR}    watch: !secret', 4, 'a value that starts with !'),
    (f'{MONITOR}    watch: {{a,b}}', 4, 'watch must be text'),
    (f'{MONITOR}    watch: &a [*a]', 4, 'watch must be text'),
    (f'{MONITOR}    <<: {{}}', 4, 'merge keys'),
    (f'{MONITOR}    rules: |\n      watch /a\n\n      wach /b', 7, '"wach"'),
    (f'{MONITOR}    rules: my.rules', 4, 'rules: {file: NAME}'),
    (f'{MONITOR}    rules: >\n      watch /a', 4, 'write "rules: |"'),
    (f'{MONITOR}    rules:\n      watch /a\n      write', 5, '"rules: |"'),
    (f'{MONITOR}    rules: {{path: a}}', 4, "unknown key 'path'"),
    (f'{MONITOR}    rules: {{file: gone}}', 4, 'gone: cannot read it'),
    (f'{MONITOR}    rules: {{file: "\\0"}}', 4, 'cannot read it'),
    (f'{MONITOR}    rules: {{file: chain.yaml}}', 4, 'line 1: unknown stat'),
    ('name: "\\ud800"\nservices: []', 1, 'no character'),
    ('name: a\nmode: "\\U99999999"', 2, 'no character'),
    ('name: a\nmode: ' + '[' * 3000, 2, 'nested more than 16 deep'),
    ('#' * (chain_files.MAX_BYTES + 1), None, 'is larger than'),
    (
        f'services:\n- &a {"a" * 4000}\n' + '- *a\n' * 300,
        2,
        'aliases make the chain too large',
    ),
]


@pytest.mark.parametrize(
    ('text', 'line', 'cause'), MISTAKES, ids=range(len(MISTAKES))
)
def test_a_mistake_is_named_with_its_line(load, text, line, cause):
    with pytest.raises(Mistake) as caught:
        load(text)
    said = str(caught.value)
    assert said.startswith('chain.yaml: ' + (f'line {line}: ' if line else ''))
    assert cause in said and said.isprintable()


def test_the_number_of_values_is_bounded(load, monkeypatch):
    monkeypatch.setattr(yaml_text, 'MAX_NODES', 50)
    with pytest.raises(Mistake, match='line 49: .* over 50 keys and values'):
        load('services:\n' + '- a\n' * 100)


def test_no_damage_gives_anything_but_a_mistake(load):
    dice = random.Random(7)
    refused = 0
    for _ in range(300):
        at = dice.randrange(len(CLEAN))
        try:
            load(
                CLEAN[:at]
                + dice.choice(PIECES)
                + CLEAN[at + dice.randrange(3) :]
            )
        except Mistake as error:
            assert str(error).startswith('chain.yaml: line ')
            refused += 1
    assert refused > 100
