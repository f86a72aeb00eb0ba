"""Rule files on their way to a chain, and drafts from events."""

import json
import pathlib

import pytest

from storm.model import rules

GANIW = pathlib.Path(__file__).parents[5] / 'etc/rules/ganiw.rules'
MINE = 'version 1\nalert /etc/shadow write,delete\n'
CREATED = {
    'time': '2030-01-31T12:00:00.000001Z',
    'type': 'create',
    'path': '/a/?',
    'path_hex': b'/a/\xff'.hex(),
}


@pytest.fixture(autouse=True)
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'mine').write_text(MINE)
    return tmp_path / 'mine'


def test_a_chain_is_given_the_text_and_shows_a_summary(storm):
    chain = storm.json('chain create a --service monitor,rules=mine')
    assert chain['services'] == ['monitor,rules=' + MINE.replace(',', ',,')]
    assert storm('chain list -f value -c Services') == (
        'monitor,rules=<1 alert>\n'
    )
    assert storm('rule show a') == MINE


def test_rules_are_replaced_and_all_else_stays(storm):
    storm('chain create a --service monitor,watch=/etc --service encrypt')
    storm('rule set a builtin:ganiw mine')
    assert storm('chain list -f value -c Services') == (
        'monitor,rules=<1 alert; rule ganiw>,watch=/etc encrypt\n'
    )
    assert storm('rule show a').startswith(GANIW.read_text())
    storm('rule unset a')
    assert storm.json('chain show a')['services'] == [
        'monitor,watch=/etc',
        'encrypt',
    ]
    storm('chain set a --service encrypt')
    assert 'has no monitor' in storm('rule set a mine', status=1)


def test_a_file_from_any_editor_is_stored_alike(storm, mine):
    untidy = '\ufeff' + MINE.rstrip().replace('\n', ' \t\r\n')
    mine.write_bytes(untidy.encode())
    storm('chain create a --service monitor,rules=mine')
    assert storm('rule show a') == MINE


def test_the_largest_file_is_taken(storm, mine):
    mine.write_text('#' * rules.MAX_BYTES)
    storm('chain create a --service monitor,rules=mine')
    assert storm('rule show a') == mine.read_text()


def test_rules_are_shown_without_what_a_terminal_acts_on(storm, mine):
    mine.write_text('watch /a\u202eb\\\x9b\\\\\x9b\n')
    storm('chain create a --service monitor,rules=mine')
    assert storm('rule show a') == (
        r'watch /a\xe2\x80\xaeb\xc2\x9b\\\xc2\x9b' + '\n'
    )


@pytest.mark.parametrize(
    ('files', 'said'),
    [
        ('bad', 'bad: line 2: unknown statement "wach"'),
        ('missing', 'missing: cannot read it: No such file'),
        ('/dev/zero', 'is larger than 65536 bytes'),
        ('builtin:x', 'StorM has only builtin:ganiw'),
        ('builtin:ganiw builtin:ganiw', 'the name ganiw is taken'),
    ],
)
def test_a_check_names_the_mistake(storm, tmp_path, files, said):
    (tmp_path / 'bad').write_text('watch /a\nwach /b\n')
    assert said in storm(f'rule check {files}', status=1)


def as_listed(event):
    details = {k: v for k, v in event.items() if k not in ('time', 'type')}
    return {'Time': event['time'], 'Type': event['type'], 'Details': details}


@pytest.mark.parametrize(
    'saved',
    [
        json.dumps([as_listed(CREATED)], indent=2).encode('utf-16'),
        json.dumps({'events': [as_listed(CREATED)]}).encode('utf-8-sig'),
        f'{json.dumps(CREATED)}\r\n{{"type": "ready"}}\r\n'.encode(),
    ],
    ids=['the CLI', 'the API', 'the relay'],
)
def test_saved_events_are_learnt_with_no_cloud(
    storm, tmp_path, monkeypatch, saved
):
    for name in 'OS_AUTH_TYPE', 'OS_ENDPOINT', 'OS_TOKEN':
        monkeypatch.delenv(name)
    (tmp_path / 'saved').write_bytes(saved)
    draft = storm('rule learn mine --events saved')
    assert '    create /a/\\xff\n' in draft
    (tmp_path / 'draft').write_text(draft)
    assert storm('rule check draft') == 'rule mine\n'


@pytest.mark.parametrize(
    ('saved', 'options', 'said'),
    [
        ('[{', '', 'saved: cannot read events'),
        ('[1]', '', 'an event is a JSON object'),
        ('[' * 100000, '', 'saved: cannot read events'),
        (json.dumps(CREATED | {'time': 5}), '', 'no valid time'),
        (json.dumps(CREATED | {'type': 'read'}), '', 'no event in that'),
        (json.dumps(CREATED), '--since 2030-01-31T12:01', 'no event in that'),
        (json.dumps(CREATED), '--until 2030-01-31T12:00', 'no event in that'),
        (json.dumps(CREATED), '--path /b', 'no event in that'),
    ],
    ids=range(8),
)
def test_what_teaches_nothing_is_refused(
    storm, tmp_path, saved, options, said
):
    (tmp_path / 'saved').write_text(saved)
    assert said in storm(f'rule learn a --events saved {options}', status=1)
