import csv
import datetime
import io
import json
import signal
import subprocess
import sys
from unittest import mock

import pytest
import yaml

from storm import model
from storm.client import events as client_events

HOSTILE = '/=1+1\n\x1b[2J\x9b\u202egpj.exe\\$(echo run)`echo run`"'
SPELT = r'/=1+1\x0a\x1b[2J\xc2\x9b\xe2\x80\xaegpj.exe\\$(echo run)`echo run`"'


def test_filters(storm, world, report):
    hour_ago = model.now() - datetime.timedelta(hours=1)
    report(
        {'path': '/etc/old', 'type': 'write', 'time': hour_ago},
        {'path': '/bin/ps', 'type': 'alert', 'severity': 'error', 'rule': 'r'},
        {'path': '/caf?', 'path_hex': b'/caf\xe9'.hex()},
    )

    def paths(options):
        command = f'event list --service monitor -f value -c Path {options}'
        return storm(command).split()

    assert paths('--path /etc') == paths('--until 30m') == ['/etc/old']
    assert paths('--path /caf\udce9') == [r'/caf\xe9']
    assert paths('--rule r') == paths('--min-severity warning') == ['/bin/ps']
    assert paths('--type write --type alert --since 30m') == ['/bin/ps']
    assert paths('--type write,alert --path //etc//old') == ['/etc/old']
    assert paths(f'--binding {world.idle.id} --since 2020-01-01') == []
    assert 'or an age' in storm('event list --since lately', status=2)
    assert 'cannot be used' in storm(
        'event list --follow --until 1s', status=1
    )


def test_columns_that_scripts_count_keep_their_places(storm, report):
    report('/a')
    command = 'event list --service monitor -f'
    assert storm(command, 'csv').startswith(
        '"ID","Time","Volume ID","Service","Type","Severity","Details"\n'
    )
    details = storm(command, 'value').split(maxsplit=6)[6]
    assert json.loads(details)['path'] == '/a'


def test_a_hostile_name_stays_text_in_every_format(storm, report):
    report({'path': HOSTILE, 'type': '=cmd'})
    columns = '-c ID -c Type -c Path -c Details'
    command = f'event list --service monitor {columns} -f'
    shown = {
        name: storm(command, name)
        for name in ('table', 'value', 'csv', 'json', 'yaml')
    }
    for text in shown.values():
        assert text.replace('\n', '').isprintable()
    assert SPELT in shown['table']
    assert SPELT in shown['value']
    (row,) = csv.DictReader(io.StringIO(shown['csv']), escapechar='\\')
    assert (row['Path'], row['Type']) == (SPELT, "'=cmd")
    assert yaml.safe_load(shown['yaml']) == json.loads(shown['json'])
    assert json.loads(shown['json'])[0]['Path'] == HOSTILE

    script = (
        storm('event show -f shell', row['ID']) + 'printf "%s\\n" "$details"'
    )
    details = subprocess.check_output(['sh', '-c', script], text=True)
    assert details == storm('event show -f value -c details', row['ID'])


@pytest.mark.parametrize(
    ('output', 'expected'),
    [
        ('table', '/b\n/c\n'),
        ('value', '/b\n/c\n'),
        ('csv', '"Path"\n"/b"\n"/c"\n'),
        ('json', '{"Path": "/b"}\n{"Path": "/c"}\n'),
        ('yaml', '- Path: /b\n- Path: /c\n'),
    ],
)
def test_following_in_each_format(
    storm, report, monkeypatch, output, expected
):
    report('/a', '/b')
    steps = iter([lambda: report('/c'), lambda: sys.exit(0)])
    clock = mock.Mock(sleep=lambda seconds: next(steps)())
    monkeypatch.setattr(client_events, 'time', clock)
    assert (
        storm('event list --follow --limit 1 -c Path -f', output) == expected
    )


def test_a_pipe_gets_each_event_until_it_is_closed(
    environment, report, monkeypatch
):
    monkeypatch.delenv('PYTHONUNBUFFERED', raising=False)
    report('/a')
    words = 'storm event list --follow --service monitor -c Path'.split()
    pipes = {'stdout': subprocess.PIPE, 'stderr': subprocess.PIPE}
    command = [f'{sys.prefix}/bin/openstack', *words]
    with subprocess.Popen(command, text=True, **pipes) as follower:
        try:
            assert follower.stdout.readline() == '/a\n'
            report('/b')
            assert follower.stdout.readline() == '/b\n'
            follower.stdout.close()
            assert follower.wait(60) == 128 + signal.SIGPIPE
        finally:
            follower.kill()
        assert follower.stderr.read() == ''


def test_the_life_of_a_webhook(storm, conf, world):
    create = 'webhook create pager http://127.0.0.1/in'
    assert 'allowed_destinations' in storm(create, status=1)
    conf.set_override('allowed_destinations', ['127.0.0.1'], 'webhooks')
    made = storm.json(f'{create} --chain vault --volume idle --type alert')
    assert 'not shown again' in storm.said
    assert made['filters'] == {
        'chain_id': world.chain.id,
        'volume_id': 'idle-id',
        'type': 'alert',
    }
    secret = made.pop('secret')
    assert storm.json('webhook show pager') == made
    renewed = storm.json('webhook set pager --name bell --new-secret --debug')
    assert renewed['secret'] != secret
    assert renewed['secret'] not in storm.said
    assert [each['Name'] for each in storm.json('webhook list')] == ['bell']
    storm('webhook delete bell')
    assert 'there is no webhook' in storm('webhook show bell', status=1)
