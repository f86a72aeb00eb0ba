"""Rule files on their way to a chain, and drafts from events."""

import io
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


def test_a_change_of_options_keeps_the_rules(storm):
    storm('chain create a --service monitor,rules=mine')
    for change in '--service monitor', '--service monitor,watch=/a':
        storm('chain set a', *change.split())
        assert 'keeps its rule file' in storm.said
        assert storm('rule show a') == MINE
    storm('chain set a --service monitor,rules=builtin:ganiw')
    assert storm('rule show a') == GANIW.read_text()
    storm('chain set a --no-service')
    assert storm.json('chain show a')['services'] == []


@pytest.mark.parametrize(
    ('encoding', 'end', 'last'),
    [
        ('utf-8', ' \t\r\n', ''),
        ('utf-8', '\r', '\r'),
        ('utf-16-le', '\r\n', '\r\n \r\n\r\n'),
        ('utf-16-be', '\n', ''),
    ],
)
def test_a_file_from_any_editor_is_stored_alike(
    storm, mine, encoding, end, last
):
    untidy = '\ufeff' + MINE.rstrip().replace('\n', end) + last
    mine.write_bytes(untidy.encode(encoding))
    storm('chain create a --service monitor,rules=mine')
    assert storm('rule show a') == MINE


@pytest.mark.parametrize('encoding', ['utf-8', 'utf-16'])
def test_the_largest_file_is_taken_and_none_is_cut(storm, mine, encoding):
    largest = '#' * rules.MAX_BYTES
    mine.write_text(largest, encoding)
    storm('chain create a --service monitor,rules=mine')
    assert storm('rule show a') == largest
    mine.write_text(largest * 2, encoding)
    assert 'is larger than' in storm('rule check mine', status=1)


@pytest.mark.parametrize(
    ('text', 'status', 'said'),
    [
        ('watch \u201c/etc\u201d', 0, 'are quotes'),
        ('watch \u2018/my files\u2019', 1, 'are quotes'),
        ('watch /etc\xa0', 0, 'invisible character'),
        ('watch\xa0/etc', 1, 'invisible character'),
        ('watch /etc,/home', 0, 'each path by itself'),
        ('', 0, 'the rule file is empty'),
        ('alert ~/.ssh', 0, 'not a home directory'),
        ('rule a\nwrite /bin/{ps,ss}\nend', 0, 'no alternatives'),
        ('rule a\ncreate write /a\nend', 0, 'joined by commas'),
    ],
)
def test_what_is_hardly_meant_is_pointed_out(storm, mine, text, status, said):
    mine.write_text(text)
    storm('rule check mine', status=status)
    assert said in storm.said


def test_a_glob_in_an_option_is_pointed_out_too(storm, mine):
    mine.write_text('watch "/ann\u2019s {1}" # \u201cfine\u201d')
    storm('chain create a --service monitor,rules=mine,watch=~/a')
    assert storm.said.count('is taken as a file name') == 1
    assert 'Warning: ~/a is taken' in storm.said


def test_rules_are_shown_without_what_a_terminal_acts_on(storm, mine):
    mine.write_text('watch /a\u202eb\\\x9b\\\\\x9b\n')
    storm('chain create a --service monitor,rules=mine')
    assert storm('rule show a') == (
        r'watch /a\xe2\x80\xaeb\xc2\x9b\\\xc2\x9b' + '\n'
    )


def test_rules_keep_their_meaning_in_any_locale(storm, mine, monkeypatch):
    mine.write_text('watch /é日\n')
    storm('chain create a --service monitor,rules=mine')
    stdout = io.TextIOWrapper(io.BytesIO(), 'latin-1', write_through=True)
    monkeypatch.setattr('sys.stdout', stdout)
    storm('rule show a')
    assert stdout.buffer.getvalue() == b'watch /\\xc3\\xa9\\xe6\\x97\\xa5\n'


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
