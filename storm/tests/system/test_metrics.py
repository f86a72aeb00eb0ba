"""Standalone mode serves the metrics of the exporter and both services."""

from prometheus_client import parser
import pytest
import requests

from storm.tests.system import instance

PORTS = {'exporter': 9798, 'conductor': 9799, 'api': 9800}


def totals(part):
    with requests.Session() as session:
        session.trust_env = False
        url = f'http://127.0.0.1:{PORTS[part]}/metrics'
        text = session.get(url, timeout=120).text
    return {
        family.name: sum(sample.value for sample in family.samples)
        for family in parser.text_string_to_metric_families(text)
    }


@pytest.mark.thorough
def test_each_port_tells_of_a_new_chain(tmp_path):
    (tmp_path / 'state').mkdir(mode=0o700)
    lines = [f'{part}_port = {port}\n' for part, port in PORTS.items()]
    (tmp_path / 'state/storm.conf').write_text(
        ''.join(['[metrics]\n', *lines])
    )
    with instance.running(tmp_path) as storm:
        storm.create_chain('vault')
        exporter = totals('exporter')
        assert (
            exporter['storm_chains'] == exporter['storm_gateway_chains'] == 1
        )
        assert totals('conductor')['storm_conductor_steps'] > 0
        assert totals('api')['storm_api_requests'] > 0
