"""The exporter, the health check, and the alerts on a real Prometheus."""

from concurrent import futures
import contextlib
import dataclasses
import datetime
import os
import pathlib
import re
import socket
import sys
import threading
from unittest import mock

import prometheus_client
from prometheus_client import parser
import pytest
import requests
import sqlalchemy as sa
import webob

import harness
from storm import db
from storm import model
from storm.api import app
from storm.api import metrics as api_metrics
from storm.cmd import status
from storm.common import metrics
from storm.conductor import metrics as conductor_metrics
from storm.db import tables
from storm.model import errors
from storm.model import steering
from storm.rpc import conductor as conductor_rpc
from storm.rpc import steering as steering_rpc
from storm.rpc import transport
from storm.telemetry import checkup
from storm.telemetry import exporter
from storm.telemetry import health

CHECKOUT = pathlib.Path(__file__).parents[4]
EXAMPLES = CHECKOUT / 'etc/prometheus'
HOUR = datetime.timedelta(hours=1)

on_each_database = pytest.mark.parametrize(
    'database_url', ['sqlite', 'mariadb'], indirect=True
)


class Cloud:
    """A conductor and a steering agent that do nothing but answer."""

    def __init__(self, conf, database, monkeypatch):
        self._monkeypatch = monkeypatch
        conf.set_override('gateway_hosts', ['gateway-1'], 'conductor')
        conf.set_override('timeout', 120, 'metrics')
        self.bus = transport.in_process(conf)
        self.reports = []
        self.servers = [
            conductor_rpc.server(self.bus, 'conductor', None),
            steering_rpc.server(self.bus, 'gateway-1', self),
        ]
        for server in self.servers:
            server.start()
        self.registry = exporter.registry(conf, self.bus, lambda: database)

    def get_reports(self):
        return self.reports

    def stop(self):
        # Together, since each takes a second to notice.
        with futures.ThreadPoolExecutor() as pool:
            list(pool.map(lambda server: server.stop(), self.servers))
        while self.servers:
            self.servers.pop().wait()
        self._monkeypatch.setattr(conductor_rpc, 'PING_TIMEOUT', 0.05)
        self._monkeypatch.setattr(steering_rpc, 'REPORT_TIMEOUT', 0.05)

    def scrape(self):
        return series(
            prometheus_client.generate_latest(self.registry).decode()
        )


def series(text):
    """Map each sample's name and label values to its number."""
    return {
        ' '.join([sample.name, *sample.labels.values()]): sample.value
        for family in parser.text_string_to_metric_families(text)
        for sample in family.samples
    }


@pytest.fixture
def cloud(conf, database, monkeypatch):
    monkeypatch.setattr(conductor_rpc, 'PING_TIMEOUT', 120)
    monkeypatch.setattr(steering_rpc, 'REPORT_TIMEOUT', 120)
    made = Cloud(conf, database, monkeypatch)
    yield made
    made.stop()
    made.bus.cleanup()


@on_each_database
def test_a_troubled_cloud_in_numbers(
    cloud, database, world, attack, replicate
):
    member = replicate(world.attached, 'degraded', behind=['first']).second
    webhook = model.Webhook(
        project_id='ours', name='hook', url='u', taken_until=model.now()
    )
    with database.write() as tx:
        db.members.update(
            tx, member.id, state='rebuilding', bytes_left=1 << 40
        )
        db.bindings.update(tx, world.idle.id, coverage='partial')
        db.webhooks.add(tx, dataclasses.replace(webhook, failures=2))
        db.leases.acquire(tx, world.chain.id, 'conductor', 3600)
    cloud.reports = [steering.Report(chain_id='c', generation=1, error='no')]
    found = cloud.scrape()
    assert {name: value for name, value in found.items() if value} == {
        'storm_database_up': 1,
        'storm_conductor_up': 1,
        'storm_gateway_up gateway-1': 1,
        'storm_gateway_chains gateway-1': 1,
        'storm_gateway_failing_chains gateway-1': 1,
        'storm_chains OFFLINE ACTIVE': 2,
        'storm_middleboxes OFFLINE ACTIVE': 1,
        'storm_bindings OFFLINE ACTIVE': 2,
        'storm_splices ACTIVE': 1,
        'storm_attached_volumes OFFLINE': 1,
        'storm_monitored_volumes partial': 1,
        'storm_replica_sets degraded': 1,
        'storm_members original in-sync': 1,
        'storm_members copy failed': 1,
        'storm_members copy rebuilding': 1,
        'storm_members witness in-sync': 1,
        'storm_rebuild_remaining_bytes': 1 << 40,
        'storm_incidents open': 1,
        'storm_holding_incidents': 1,
        'storm_snapshots ready': 3,
        'storm_webhooks': 1,
        'storm_failing_webhooks': 1,
        'storm_unattended_chains': 1,
    }


@on_each_database
def test_stores_in_numbers(cloud, database, world):
    def store(health, used, **fields):
        return model.Store(
            services=('dedup', 'disperse'),
            health=health,
            bytes_capacity=used and 100 << 40,
            bytes_used=used and used << 40,
            bytes_saved=used and 7,
            **fields,
        )

    full = store('degraded', 95, shared_backend='all are on one')
    stores = full, store('healthy', 80), store('healthy', 79)
    stores += store('stalled', 1), store('unknown', None)
    volumes = [{'store': each} for each in stores]
    volumes.append({'store': full, 'store_binding_id': world.idle.id})
    with database.write() as tx:
        for fields in volumes:
            binding = model.Binding(
                project_id='ours',
                chain_id=world.chain.id,
                volume_id=model.new_id(),
                **fields,
            )
            db.bindings.add(tx, binding)
        moving = model.Dispersal(
            id=binding.id,
            project_id='ours',
            chain_id=world.chain.id,
            bytes_to_move=5,
        )
        db.dispersals.add(tx, moving)
    assert {
        name: value
        for name, value in cloud.scrape().items()
        if re.search('store|clones|rebuild_', name)
    } == {
        'storm_stores healthy': 2,
        'storm_stores degraded': 1,
        'storm_stores stalled': 1,
        'storm_stores unknown': 1,
        'storm_stores_by_room ample': 2,
        'storm_stores_by_room low': 1,
        'storm_stores_by_room exhausted': 1,
        'storm_store_bytes capacity': 400 << 40,
        'storm_store_bytes used': 255 << 40,
        'storm_store_bytes mapped': 0,
        'storm_store_bytes saved': 28,
        'storm_exposed_stores': 1,
        'storm_clones': 1,
        'storm_rebuild_remaining_bytes': 5,
    }


def test_an_incident_that_has_lost_its_volume_alerts_nobody(
    cloud, database, world, attack
):
    with database.write() as tx:
        db.splices.delete(tx, world.splice.id)
        db.bindings.delete(tx, world.attached.id)
    found = cloud.scrape()
    assert (
        found['storm_incidents open'] == found['storm_holding_incidents'] == 0
    )


@on_each_database
def test_ten_thousand_bindings_add_no_query_and_no_series(
    cloud, database, world
):
    queries = []

    def note(connection, cursor, statement, *others):
        queries.append(statement)

    def cost():
        queries.clear()
        sa.event.listen(sa.Engine, 'before_cursor_execute', note)
        try:
            found = cloud.scrape()
        finally:
            sa.event.remove(sa.Engine, 'before_cursor_execute', note)
        assert not re.search('INSERT|UPDATE |DELETE', ' '.join(queries))
        return len(queries), list(found)

    before = cost()
    row = vars(world.idle) | {
        'provisioning_status': 'ERROR',
        'connection': None,
    }
    rows = [row | {'id': str(n), 'volume_id': str(n)} for n in range(10_000)]
    with database.write() as tx:
        tx.execute(tables.bindings.insert(), rows)
    assert cost() == before
    assert before[0] < 30


def test_an_error_ages_though_its_words_change(cloud, database, world):
    def change(binding, ago=0 * HOUR, **fields):
        query = tables.bindings.update().filter_by(id=binding.id)
        with database.write() as tx:
            tx.execute(query.values(updated_at=model.now() - ago, **fields))

    def hours(status):
        name = f'storm_oldest_unsettled_seconds binding {status}'
        return cloud.scrape()[name] // 3600

    change(world.idle, 2 * HOUR, provisioning_status='ERROR')
    # This one is its tenant's to remove.
    refused = {'provisioning_status': 'ERROR', 'format_state': 'refused'}
    change(world.attached, 9 * HOUR, **refused)
    assert hours('ERROR') == 2
    change(world.idle, status_reason='other words', generation=2)
    assert hours('ERROR') == 2
    change(world.idle, HOUR, provisioning_status='UPDATING')
    assert (hours('ERROR'), hours('UPDATING')) == (0, 1)
    change(world.idle, generation=3)
    assert hours('UPDATING') == 0


def test_silent_parts_are_shown_and_spoil_nothing_else(
    cloud, database, world, caplog
):
    with database.write() as tx:
        db.chains.update(tx, world.spare.id, gateway_host='unlisted')
    cloud.stop()
    cloud.scrape()
    found = cloud.scrape()
    assert {k: v for k, v in found.items() if '_up' in k or 'gate' in k} == {
        'storm_database_up': 1,
        'storm_conductor_up': 0,
        'storm_gateway_up gateway-1': 0,
        'storm_gateway_up unlisted': 0,
        'storm_gateway_chains gateway-1': 1,
        'storm_gateway_chains unlisted': 1,
    }
    assert found['storm_bindings OFFLINE ACTIVE'] == 2
    assert caplog.text.count('The conductor is down') == 1


def test_without_the_database_nothing_is_said_to_be_zero(cloud, database):
    with mock.patch.object(database, 'read', side_effect=OSError('away')):
        assert cloud.scrape() == {
            'storm_database_up': 0,
            'storm_conductor_up': 1,
            'storm_gateway_up gateway-1': 1,
            'storm_gateway_failing_chains gateway-1': 0,
        }
    assert cloud.scrape()['storm_database_up'] == 1


def test_a_part_that_hangs_holds_one_thread(cloud, conf, database):
    freed, attempts = threading.Event(), []

    def hang():
        attempts.append(1)
        freed.wait()
        return database

    conf.set_override('timeout', 0.1, 'metrics')
    doctor = checkup.Checkup(conf, cloud.bus, hang, lambda tx: None)
    try:
        for _ in range(3):
            assert doctor.take().database_fault == 'no answer in 0.1 s'
    finally:
        freed.set()
    harness.wait_for(lambda: not doctor.take().database_fault, 'an answer')
    assert len(attempts) == 1


def test_the_health_check_ends_as_a_monitoring_system_expects(
    cloud, conf, database, world
):
    doctor = checkup.Checkup(
        conf, cloud.bus, lambda: database, lambda tx: None
    )

    def check():
        state, text = health.report(doctor.take())
        return state, *text.splitlines()

    assert check()[:2] == (0, 'STORM OK: every part answers')
    cloud.reports = [steering.Report(chain_id='c', generation=1, error='a\nb')]
    assert check() == (
        1,
        'STORM WARNING: gateway gateway-1',
        'OK       database: answers',
        'OK       conductor: answers',
        'WARNING  gateway gateway-1: 1 of 1 chains failing; c: a b',
    )
    cloud.stop()
    assert check()[:2] == (2, 'STORM CRITICAL: conductor, gateway gateway-1')


@pytest.mark.parametrize(
    ('bus', 'exit_status', 'words'),
    [('fake:/', 2, 'storm-manage db sync'), ('nonsense:/', 3, 'nonsense')],
)
def test_storm_status_says_what_is_wrong(
    tmp_path, database_url, monkeypatch, capsys, bus, exit_status, words
):
    monkeypatch.setattr(conductor_rpc, 'PING_TIMEOUT', 0.05)
    monkeypatch.setattr('oslo_log.log.setup', lambda *_: None)
    config = tmp_path / 'storm.conf'
    config.write_text(
        f'[DEFAULT]\ntransport_url = {bus}\n'
        f'[database]\nconnection = {database_url}\n'
        '[conductor]\ngateway_hosts =\n[metrics]\ntimeout = 120\n'
    )
    with pytest.raises(SystemExit) as stop:
        status.main([f'--config-file={config}', 'health'])
    assert stop.value.code == exit_status
    assert words in capsys.readouterr().out


def test_requests_are_counted_under_no_word_of_the_callers(conf, parts):
    def counts():
        text = prometheus_client.generate_latest(api_metrics.REGISTRY).decode()
        return {k: v for k, v in series(text).items() if 'requests_total' in k}

    def broken(environ, start_response):
        raise OSError

    counted, before = (
        api_metrics.Counted(app.make_app(conf, **parts)),
        counts(),
    )
    for method, path in [
        ('GET', '/v1/'),
        ('GET', '/v1/chains/secret'),
        ('GET', '/v1/chains/another'),
        ('SECRET', '/secret/%ff'),
    ]:
        webob.Request.blank(path, method=method).get_response(counted)
    with pytest.raises(OSError):
        webob.Request.blank('/').get_response(api_metrics.Counted(broken))
    growth = {k: v - before.get(k, 0) for k, v in counts().items()}
    assert {k.partition(' ')[2]: v for k, v in growth.items() if v} == {
        'GET /v1 200': 1,
        'GET /v1/chains/{chain_id} 401': 2,
        'other other 401': 1,
        'GET / 500': 1,
    }


def test_a_port_that_is_taken_is_named(conf):
    with socket.create_server(('127.0.0.1', 0)) as taken:
        conf.set_override('api_port', taken.getsockname()[1], 'metrics')
        with pytest.raises(errors.Invalid, match='bind_host and api_port'):
            metrics.serve(
                conf, 'api_port', prometheus_client.CollectorRegistry()
            )


FORKING_SERVER = """
import os, webob, storm.wsgi.api
for _ in range(3):
    if not os.fork():
        webob.Request.blank('/v1').get_response(storm.wsgi.api.application)
        os._exit(0)
    os.wait()
"""


@pytest.mark.usefixtures('own_database')
def test_prometheus_scrapes_storm_exporter_and_alerts(
    database_url, attack, tmp_path
):
    def get(url):
        with contextlib.suppress(requests.ConnectionError):
            return requests.get(url, timeout=120)

    def alerts():
        answer = get('http://127.0.0.1:9090/api/v1/alerts')
        found = answer.json()['data']['alerts'] if answer else []
        return {(a['labels']['alertname'], a['state']) for a in found}

    shared = tmp_path / 'shared'
    shared.mkdir()
    (tmp_path / 'storm.conf').write_text(
        '[DEFAULT]\ntransport_url = fake:/\n'
        f'[database]\nconnection = {database_url}\n'
        '[drivers]\nvolume_driver = fake\nkeys_driver = fake\n'
        '[keystone_authtoken]\nwww_authenticate_uri = https://keystone.test\n'
        f'[metrics]\nexporter_port = 9798\ntimeout = 1.5\napi_dir = {shared}\n'
    )
    example = (EXAMPLES / 'prometheus.yml').read_text()
    (tmp_path / 'prometheus.yml').write_text(
        example.replace('30s', '2s').replace(
            '- storm.', f'- {EXAMPLES}/storm.'
        )
    )
    # oslo.config looks for storm.conf in the home directory, among others.
    home = {**os.environ, 'HOME': str(tmp_path)}
    with harness.private_network(), contextlib.ExitStack() as running:

        def start(*command):
            log = tmp_path / f'{pathlib.Path(command[0]).name}.log'
            process = harness.Process(command, log, env=home, cwd=tmp_path)
            return running.enter_context(process)

        storm_exporter = start(f'{sys.prefix}/bin/storm-exporter')
        start(
            *('prometheus', '--web.listen-address=127.0.0.1:9090'),
            *('--config.file=prometheus.yml', '--storage.tsdb.path=data'),
        )
        harness.run(
            *(sys.executable, '-c', FORKING_SERVER),
            env={**home, 'PROMETHEUS_MULTIPROC_DIR': str(shared)},
        )
        storm_exporter.wait_listening(9798)
        expected = {
            ('StormWritesHeld', 'firing'),
            ('StormConductorDown', 'pending'),
        }
        harness.wait_for(lambda: expected <= alerts(), 'the alerts', 180)
        text = get('http://127.0.0.1:9798/metrics').text
    assert series(text)['storm_api_requests_total GET /v1 200'] == 3
    harness.run('promtool', 'check', 'metrics', input=text)


def test_the_example_rules_pass_their_tests():
    for words in (
        'check config prometheus.yml',
        'test rules storm.rules.test.yml',
    ):
        harness.run('promtool', *words.split(), cwd=EXAMPLES)


def test_the_rules_and_the_manual_keep_up_with_the_metrics(cloud, world):
    def found(pattern, path):
        return set(re.findall(pattern, path.read_text()))

    registries = (
        cloud.registry,
        conductor_metrics.REGISTRY,
        api_metrics.REGISTRY,
    )
    real = {
        family.name + '_total' * (family.type == 'counter')
        for registry in registries
        for family in registry.collect()
    }
    manual = CHECKOUT / 'doc/source/admin/monitoring.rst'
    rules = EXAMPLES / 'storm.rules.yml'
    assert (
        found(r'\bstorm_\w+', rules) <= real == found(r'\bstorm_\w+', manual)
    )
    alerts = found(r'alert: (\w+)', rules)
    assert alerts == found(r'``(Storm\w+)``', manual)
    tests = EXAMPLES / 'storm.rules.test.yml'
    assert alerts == found(r'alertname: (\w+)\n +exp_alerts', tests)
