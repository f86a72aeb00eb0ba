"""Statistics, gateways, the health check and metrics, over the real bus."""

import sys

import oslo_messaging as messaging
from prometheus_client import parser
import pytest
import requests

from cloudlab import layout
import harness
import storm.conf
from storm.rpc import conductor
from storm.rpc import transport
from storm.tests.cloud import users

CONFIG = '/etc/storm/storm.conf'
EXPORTER_PORT = 19798


@pytest.fixture
def options(tmp_path):
    """The lab's configuration, for a command that waits out a busy host."""
    more = tmp_path / 'more.conf'
    more.write_text(
        f'[metrics]\nexporter_port = {EXPORTER_PORT}\n'
        f'timeout = {layout.PATIENCE}\n'
    )
    return f'--config-file={CONFIG}', f'--config-file={more}'


@pytest.mark.thorough
def test_what_a_server_reads_and_writes_is_counted(
    alice, rita, guest, bound_volume
):
    binding = alice.binding(bound_volume)

    def samples():
        return rita.storm.bindings.statistics(binding['id'])['samples']

    def mebibytes(kind):
        rate = f'{kind}_bytes_per_second'
        total = sum(each[rate] * each['seconds'] for each in samples())
        return round(total / harness.MIB)

    with guest.attached(bound_volume) as device:
        users.wait_for(samples, 'a first sample')
        guest.write(device, 'counted', 3)
        guest.checksum(device, 8)
        users.wait_for(lambda: mebibytes('read') >= 8, 'the reads to show')
    assert (mebibytes('write'), mebibytes('read')) == (3, 8)
    mean = rita.cli_json(
        *('storm', 'binding', 'stats', 'show', bound_volume.name),
        '--since=1h',
    )
    assert mean['read_latency_ms'] > 0 < mean['write_latency_ms']
    assert mean['errors'] == 0


def test_a_gateway_is_listed_with_its_chains(admin, chain):
    def answering():
        return [each for each in admin.storm.gateways.list() if each['alive']]

    (gateway,) = users.wait_for(answering, 'a gateway to answer')
    errors = {each['id']: each['error'] for each in gateway['chains']}
    assert errors[chain['id']] is None


def test_the_health_check_finds_all_well(options):
    def check():
        result = harness.run(
            *('storm-status', *options, 'health'),
            check=False,
            timeout=layout.PATIENCE,
        )
        return result.returncode == 0 and result.stdout

    lines = users.wait_for(check, 'every part to answer').splitlines()
    assert lines[0] == 'STORM OK: every part answers'
    assert 'OK       gateway host1: answers' in lines


@pytest.mark.thorough
def test_the_exporter_tells_of_the_cloud(chain, options, tmp_path):
    def scrape():
        url = f'http://127.0.0.1:{EXPORTER_PORT}/metrics'
        text = requests.get(url, timeout=layout.PATIENCE).text
        totals = {
            family.name: sum(sample.value for sample in family.samples)
            for family in parser.text_string_to_metric_families(text)
        }
        parts = 'database', 'conductor', 'gateway'
        return all(totals[f'storm_{part}_up'] for part in parts) and totals

    command = f'{sys.prefix}/bin/storm-exporter', *options
    with harness.Process(command, tmp_path / 'exporter.log') as exporter:
        exporter.wait_listening(EXPORTER_PORT)
        totals = users.wait_for(scrape, 'every part to be up')
    for name in 'chains', 'middleboxes', 'gateway_chains':
        assert totals[f'storm_{name}'] >= 1


def test_a_conductor_that_is_too_old_for_a_call_is_named_so():
    conf = storm.conf.new()
    conf([], default_config_files=[CONFIG])
    bus = transport.from_config(conf)
    later = transport.client(bus, conductor.TOPIC, '1.999', layout.PATIENCE)
    try:
        with pytest.raises(messaging.MessagingException) as caught:
            later.call({}, 'ping')
    finally:
        bus.cleanup()
    assert transport.explain(caught.value, 'it') == 'it is of an older release'
