"""storm-manage and storm-status, where there is no cloud to ask."""

import json
import logging
import socket
import threading

from oslo_log import log
import pytest

from storm import db
from storm import model
from storm.admin import checks
from storm.cmd import manage
from storm.cmd import status


@pytest.fixture
def config(tmp_path, database_url):
    path = tmp_path / 'storm.conf'
    path.write_text(
        '[DEFAULT]\ntransport_url = fake:/\n'
        f'[database]\nconnection = {database_url}\n'
        f'[conductor]\npki_dir = {tmp_path}/pki\n'
    )
    return path


@pytest.fixture
def run(config, capsys, monkeypatch):
    """Give a function that returns a command's exit status and output."""
    monkeypatch.setattr(log, 'setup', lambda *_: None)

    def run(command, *words, more=''):
        config.write_text(config.read_text() + more)
        try:
            command.main(['--config-file', str(config), *words])
            code = 0
        except SystemExit as ending:
            code = ending.code
        finally:
            logging.disable(logging.NOTSET)
        return code, ''.join(capsys.readouterr())

    return run


def check_upgrade(run, more=''):
    code, output = run(status, 'upgrade', 'check', '--json', more=more)
    found = json.loads(output)['checks']
    return code, {e['check']: e['details'] for e in found if e['result']}


def test_an_upgrade_waits_for_the_database(run, empty_database):
    db.schema.upgrade(empty_database, db.schema.revisions()[-2])
    code, amiss = check_upgrade(run)
    assert code == 2 and 'storm-manage db sync' in amiss['Database']

    assert run(manage, 'db', 'sync')[0] == 0

    assert check_upgrade(run) == (0, {})


def test_the_upgrade_check_names_what_is_amiss(run, own_database, tmp_path):
    (tmp_path / 'policy.yaml').write_text('"storm:chain:mkae": "role:admin"')
    changing = model.Chain(project_id='p', name='a', outgoing_services=())
    invalid = model.Chain(
        project_id='p', name='b', services=(model.Service('withdrawn'),)
    )
    with own_database.write() as tx:
        db.chains.add(tx, changing)

    code, amiss = check_upgrade(run, '[api]\nbind_prot = 1\n')

    assert code == 1 and len(amiss) == 3
    assert '[api] bind_prot' in amiss['Configuration']
    assert 'storm:chain:mkae' in amiss['Policy']
    assert changing.id in amiss['Work under way']
    (tmp_path / 'policy.yaml').write_text('{"admin": "rule:nobody"}')
    with own_database.write() as tx:
        db.chains.add(tx, invalid)

    code, amiss = check_upgrade(run, 'threads = none\n')

    assert code == 2 and invalid.id in amiss['Stored chains']
    assert 'correct [api] threads' in amiss['Configuration']
    assert 'does not exist' in amiss['Policy']
    assert 'JSON' in amiss['Policy file format']


def test_preflight_names_all_that_is_away_and_makes_nothing(run, tmp_path):
    with (
        socket.create_server(('127.0.0.1', 0)) as silent,
        socket.socket() as shut,
    ):
        shut.bind(('127.0.0.1', 0))
        more = (
            '[DEFAULT]\ntransport_url = '
            f'rabbit://storm:hush@127.0.0.1:{shut.getsockname()[1]}/\n'
            '[service_auth]\nauth_type = v3password\nusername = storm\n'
            'password = hush\n'
            f'auth_url = http://127.0.0.1:{silent.getsockname()[1]}/v3\n'
        )
        code, output = run(status, 'preflight', '--timeout=1', more=more)

    lines = output.splitlines()
    for name in 'Database', 'Message bus', 'Authority', 'Credentials':
        (index,) = (
            i for i, s in enumerate(lines) if s.startswith(f'FAILURE  {name}:')
        )
        assert 'To do: ' in lines[index + 1]
    assert 'Nova: not checked, for want of: Credentials' in output
    assert code == 2 and 'hush' not in output
    assert [each.name for each in tmp_path.iterdir()] == ['storm.conf']


@pytest.mark.usefixtures('own_database')
def test_removal_is_not_called_safe_unasked(run):
    code, output = run(status, 'removal')

    assert code == 2 and output.endswith('yet: see the failures.\n')


def test_a_check_that_hangs_keeps_what_it_has_found():
    ending = threading.Event()

    def hang(site):
        yield checks.ok('so far\x1b[2J')
        ending.wait()

    def fail(site):
        raise OSError('cannot reach db://storm:hush@db/storm')

    hangs = checks.Check('Hangs', hang, 'wake it')
    needy = checks.Check('Needy', fail, needs=(hangs,))
    try:
        results = checks.run(
            [needy, hangs, checks.Check('Fails', fail)], None, 2
        )
    finally:
        ending.set()

    assert checks.as_text(results).splitlines() == [
        'FAILURE  Needy: not checked, for want of: Hangs',
        r'ok       Hangs: so far\x1b[2J',
        'FAILURE  Hangs: no answer came in time',
        '         To do: wake it',
        'FAILURE  Fails: cannot reach db://db/storm',
        '         To do: mend that, and run this again',
    ]


@pytest.mark.usefixtures('own_database')
@pytest.mark.parametrize(
    ('line', 'words'),
    [
        ('db purge --older-than 1 --dry-run', 'Would delete 0 events.'),
        ('db purge --older-than 0', '0 is not between 1 and'),
        ('db purge --older-than 1 --batch 99999', 'not between 1 and 10000'),
        ('gateway abandon old', 'required: --is-off'),
        ('gateway abandon old --is-off', 'No chain has old'),
        ('claim abandon x', "there is no binding or conversion 'x'"),
        ('claim release ../x', 'is not the ID of a volume'),
        ('key forget x --abandon-data', "there is no key 'x'"),
        ('project forget x', "nothing of project 'x'"),
    ],
)
def test_storm_manage_says_what_it_made_of_a_line(run, line, words):
    code, output = run(manage, *line.split())

    assert words in f'{code} {output}'
