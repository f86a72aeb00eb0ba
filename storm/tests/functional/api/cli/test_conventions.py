"""What holds for every command, and that every route has one."""

import argparse
import collections
import contextlib
import csv
import dataclasses
import functools
import importlib.metadata
import io
import json
import pathlib
import re
import shlex
import types

from osc_lib import exceptions
import pytest
import stevedore
import yaml

from storm import client
from storm import db
from storm import model
from storm.api import microversion
from storm.api import routing
from storm.client import transport
from storm.osc import lists
from storm.tests import manual

COMMANDS = {
    point.name.removeprefix('storm_').replace('_', ' '): point.load()
    for point in importlib.metadata.entry_points(group='openstack.storm.v1')
}
#: Cinder's wrapper calls these, or standalone mode in its place.
FOR_CINDER = {
    'POST /v1/splices',
    'GET /v1/splices/{splice_id}/connection',
    'PUT /v1/bindings/{binding_id}/export',
    'POST /v1/bindings/{binding_id}/rescan',
    'POST /v1/bindings/{binding_id}/refusals',
    'POST /v1/bindings/{binding_id}/reads',
    'GET /v1/volumes/{volume_id}/admission',
    'POST /v1/copies',
}
#: The client pages by itself, and the order is --sort-column's.
PAGING = {'marker', 'sort_dir'}

ALL = '--all-projects --limit 1'
WITHIN = '--chain vault --volume attached --binding attached --limit 1'
#: Between them these use every route, with every filter and field. It does
#: not matter here whether the server then agrees.
TOUR = f"""
    chain list {ALL} --name a --status error
    chain create a --description a --mode active --dry-run
    chain set spare --name a --description a --mode active --dry-run
    chain create watch --service monitor
    rule unset watch
    chain delete vault
    chain add volume vault a --adopt --force --key-file key
    chain add volume vault a --adopt-if-kept
    chain remove volume vault attached --keep-data
    binding list --chain vault --volume idle --status active
    binding list --limit 1 --clones-of spread
    binding show idle
    binding rotate idle --key-file key
    binding recovery-kit idle kit
    binding import vault in-use --name a --type a
    binding stats list idle
    binding insight idle
    binding verify plain
    binding copy rebuild plain plain-first
    binding copy replace plain plain-first
    binding choose plain plain-first --force
    binding member list spread
    binding leakage spread
    conversion list {WITHIN} --plain-volume a --status active
    conversion show a
    conversion delete a
    event list {WITHIN} --service relay --type read --severity info
    event list --type read,write --min-severity info --rule a --search a
    event list --path /a --since 1h --until 1s
    event list --path /\udce9
    event show a
    gateway list
    incident list {WITHIN} --state open
    incident show a
    incident file list a --limit 1
    incident release a
    incident dismiss a
    incident restore a --name a --chain vault --snapshot a
    incident restore a --type a --key-file key
    key list --limit 1 --volume idle --key-ref a
    key show a
    key delete a
    middlebox list --limit 1 --chain vault --status active
    middlebox log show vault --volume idle
    project show
    project set --require-binding --default-chain vault
    quota show
    quota set --chains 1 --bindings 1 --extra-boxes 1 --service-types 1
    quota set --snapshots 1 --webhooks 1
    quota unset
    service type list --all-projects
    service type show a
    service type create a --plugin /a --image missing
    service type delete a
    snapshot list {WITHIN} --incident a --state ready
    snapshot list --name monday --kind store --tree
    snapshot create spread --name a
    snapshot show a
    snapshot restore monday --name a --chain vault
    snapshot clone monday --type a --key-file key
    snapshot rollback monday --yes
    snapshot delete monday
    splice list {WITHIN} --host a --status active
    splice show a
    splice delete a
    webhook create a http://127.0.0.1/
    webhook list {ALL} --name a
    webhook set a --name a --url http://127.0.0.1/
    webhook delete a
"""


@functools.cache
def formatters(namespace):
    return stevedore.ExtensionManager(namespace, invoke_on_load=True)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(
        'cliff.display.DisplayCommandBase._load_formatter_plugins',
        lambda command: formatters(command.formatter_namespace),
    )


def parse(line, app=None):
    """Give the command that a line names, and its arguments."""
    name = max(
        (n for n in COMMANDS if f'{line} '.startswith(f'{n} ')), key=len
    )
    command = COMMANDS[name](app, None)
    words = shlex.split(line.removeprefix(name))
    return command, command.get_parser(name).parse_args(words)


@pytest.fixture
def run(api):
    """Run a command with no shell around it, as a hundred are run here."""

    def call(line, token='member'):
        manager = types.SimpleNamespace(auth_ref=None)
        app = types.SimpleNamespace(
            stdout=io.StringIO(),
            stderr=io.StringIO(),
            options=types.SimpleNamespace(verbose_level=1),
            client_manager=manager,
        )
        command, arguments = parse(line, app)
        command.storm = api.client(token)
        command.run(arguments)
        return app.stdout.getvalue()

    return call


def test_the_help_of_every_command():
    for name, kind in COMMANDS.items():
        parser = kind(None, None).get_parser(name)
        summary = parser.description.partition('\n')[0]
        assert summary[0].isupper() and not summary.endswith('.'), name
        assert kind.__doc__, f'{name} has no words of its own'
        for action in parser._actions:
            assert action.help, (name, action.dest)
            takes_text = action.nargs != 0 and not action.choices
            ours = action.container.title in (
                'options',
                'positional arguments',
            )
            if takes_text and ours:
                assert re.fullmatch('<.+>', action.metavar), (
                    name,
                    action.dest,
                )

        shown = parser.format_help().partition('\nExamples:\n')[2]
        assert max(map(len, shown.splitlines())) < 80, name
        examples = shown.replace('\\\n', '').split('  $ openstack storm ')[1:]
        assert examples, f'{name} has no example'
        for example in examples:
            command, _ = parse(example.partition(' > ')[0].strip())
            assert type(command) is kind


def test_the_options_of_each_kind_of_command():
    for name, kind in COMMANDS.items():
        actions = kind(None, None).get_parser(name)._actions
        options = {flag for each in actions for flag in each.option_strings}
        verb = name.split()[-1]
        if verb == 'list':
            assert '--long' in options, name
        if verb == 'delete':
            assert actions[1].nargs == argparse.ONE_OR_MORE, name
        assert ('--all-projects' in options) == ('--project' in options), name
        assert '--wait' not in options or '--wait-timeout' in options, name


def test_released_options_and_columns_stay():
    text = pathlib.Path(__file__).with_name('released.yaml').read_text()
    for name, released in yaml.safe_load(text).items():
        actions = COMMANDS[name](None, None).get_parser(name)._actions
        options = {flag for each in actions for flag in each.option_strings}
        assert set(released.get('options', '').split()) <= options, name
        if columns := released.get('columns'):
            assert list(COMMANDS[name].fields) == columns.split(), name


def test_the_commands_of_the_manual(run, tmp_path, monkeypatch):
    page = manual.Page('user/cli')
    monkeypatch.chdir(tmp_path)
    (chain_file,) = page.blocks('yaml')
    (tmp_path / 'vault.yaml').write_text(chain_file)
    for step in page.steps():
        line = step.command.removeprefix('openstack storm ')
        line, _, target = line.partition(' > ')
        parse(line)
        if 'vault.yaml' in step.command:
            printed = run(line.removesuffix(' --wait'))  # Nothing would boot.
            if target:
                (tmp_path / target).write_text(printed)
    assert 'alert /etc/shadow' in run('chain export vault')
    assert run('chain export vault') == (tmp_path / 'vault.yaml').read_text()


def test_every_route_filter_and_field_has_a_command(
    run, conf, mirrored, replicate, scattered, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'key').write_text('secret')
    replicate(mirrored)
    conf.set_override('allowed_destinations', ['127.0.0.1'], 'webhooks')
    clock = types.SimpleNamespace(monotonic=lambda: 0, sleep=give_up)
    monkeypatch.setattr('storm.client.waiting.time', clock)
    routes = {
        id(route): f'{method} {template}'
        for template, methods in routing.ROUTES.items()
        for method, route in methods.items()
    }
    used, options = collections.defaultdict(set), collections.defaultdict(set)
    router, send = routing.Router(), transport.Transport._send

    def record(self, method, path, version, **given):
        route, _ = router.match(method, f'/v1/{path}', microversion.NEWEST)
        query = given['params'] or {}
        (body,) = (given['json'] or {'': {}}).values()
        name = routes[id(route)]
        used[name] |= {k for k in query if query[k] is not None} | set(body)
        options[name] |= set(vars(arguments))
        return send(self, method, path, version, **given)

    monkeypatch.setattr(transport.Transport, '_send', record)
    for line in map(str.strip, TOUR.strip().splitlines()):
        _, arguments = parse(line)
        with contextlib.suppress(exceptions.CommandError):
            run(line)

    for template, methods in routing.ROUTES.items():
        for method, route in methods.items():
            name = f'{method} {template}'
            if template in routing.PUBLIC or name in FOR_CINDER:
                assert name not in used
                continue
            assert name in used, 'add its command to the tour'
            operation = route.operation
            taken = set(operation.query['properties']) - PAGING
            if operation.body:
                (inner,) = operation.body['properties'].values()
                taken |= set(inner['properties'])
            assert taken - used[name] == set(), name
            if 202 in operation.answers:
                assert 'wait_timeout' in options[name], f'{name} needs --wait'


def give_up(seconds):
    raise client.errors.Timeout('there is no conductor')


#: What a terminal or a spreadsheet would act on.
HOSTILE = '=cmd()\x1b[2J\u202e'
ARGUMENTS = {
    'binding copy list': 'attached-id',
    'binding member list': 'spread',
    'binding stats list': None,
    'gateway list': None,
    'incident file list': '{attack.id}',
    'service type option list': 'monitor',
}


@pytest.fixture
def full(api, conf, database, world, attack, replicate, scattered, report):
    """Something for every list, and a hostile name for most."""
    conf.set_override('allowed_destinations', ['127.0.0.1'], 'webhooks')
    storm = api.client()
    storm.webhooks.create('=cmd()', 'http://127.0.0.1/')
    storm.conversions.import_volume(world.chain.id, '=cmd()')
    replicate(dataclasses.replace(world.attached, volume_name=HOSTILE))
    report(HOSTILE)
    key = model.KeptKey(project_id='ours', volume_id='a', key_ref=HOSTILE)
    with database.write() as tx:
        db.kept_keys.add(tx, key)
        db.chains.update(tx, world.chain.id, description=HOSTILE)
        db.bindings.update(tx, world.idle.id, volume_name=HOSTILE)
        db.middleboxes.update(tx, world.middlebox.id, status_reason=HOSTILE)
        db.incidents.add_files(
            tx, attack.id, [model.DamagedFile(path=b'=cmd()', details={})]
        )


def test_every_list_in_every_format(run, full, attack):
    for name in COMMANDS:
        more = ARGUMENTS.get(name, '')
        if not name.endswith(' list') or more is None:
            continue
        line = f'{name} {more.format(attack=attack)} --long -f'
        rows = json.loads(run(f'{line} json'))
        assert rows and rows == yaml.safe_load(run(f'{line} yaml')), name
        for value in (value for row in rows for value in row.values()):
            stringified = r'[\[{].*|None|True|False|\d{3,}'
            assert not (
                isinstance(value, str) and re.fullmatch(stringified, value)
            ), name
        table, sheet = run(f'{line} table'), run(f'{line} csv')
        assert (table + sheet).replace('\n', '').isprintable(), name
        for row in csv.reader(io.StringIO(sheet)):
            assert not any(cell.startswith('=') for cell in row), name


def test_every_column_is_a_field_of_the_api(run, full, attack, monkeypatch):
    """A mistyped one would only ever show None."""
    seen = collections.defaultdict(set)

    def row(item, fields, arguments):
        seen[name] |= set(item)
        return [None] * len(fields)

    monkeypatch.setattr('storm.osc.base._row', row)
    for name, kind in COMMANDS.items():
        if name.endswith(' list') and name not in ARGUMENTS:
            run(name)
            assert {*kind.fields, *kind.long_fields} - seen[name] == set()


def test_an_admin_lists_one_project(run, full):
    for name, kind in COMMANDS.items():
        if issubclass(kind, lists.ProjectList) and name != 'service type list':
            own = run(f'{name} -f value -c ID')
            listed = f'{name} -f value -c ID --project'
            assert run(f'{listed} ours', 'admin') == own != '', name
            assert run(f'{listed} theirs', 'admin') == '', name
