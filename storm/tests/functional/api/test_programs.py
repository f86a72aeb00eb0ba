"""storm-api and the WSGI module, started as an operator would."""

import os
import re
import select
import socket
import subprocess
import sys

import pytest
import requests

PROGRAM = f'{sys.prefix}/bin/storm-api'


@pytest.fixture
def config(tmp_path, database_url):
    path = tmp_path / 'storm.conf'
    path.write_text(
        '[DEFAULT]\ntransport_url = fake:/\n'
        '[api]\nbind_port = 0\n'
        f'[database]\nconnection = {database_url}\n'
        '[drivers]\nvolume_driver = fake\nkeys_driver = fake\n'
        '[keystone_authtoken]\nwww_authenticate_uri = https://keystone.test\n'
    )
    return path


@pytest.mark.usefixtures('own_database')
def test_storm_api_serves_until_it_is_told_to_stop(config, database, tmp_path):
    key, certificate = tmp_path / 'key.pem', tmp_path / 'certificate.pem'
    subprocess.run(
        [
            *('openssl', 'req', '-x509', '-newkey', 'ed25519', '-noenc'),
            *('-subj', '/CN=api', '-addext', 'subjectAltName=IP:127.0.0.1'),
            *('-keyout', key, '-out', certificate),
        ],
        check=True,
    )
    with config.open('a') as file:
        file.write(
            f'[api]\ntls_cert_file = {certificate}\ntls_key_file = {key}\n'
            '[oslo_middleware]\nenable_proxy_headers_parsing = true\n'
        )

    def get(url, **headers):
        return requests.get(
            url, headers=headers, verify=str(certificate), timeout=120
        )

    def link(answer):
        return answer.json()['versions'][0]['links'][0]['href']

    with subprocess.Popen(
        [PROGRAM, '--config-file', config], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            lines = (
                re.search(r'Listening on (\S+)', s) for s in process.stderr
            )
            url = next(filter(None, lines))[1]
            address = '127.0.0.1', int(url.rpartition(':')[2])
            with socket.create_connection(address) as silent:
                assert link(get(url)) == f'{url}/v1'
                # The server did not have to give up on this one first.
                assert not select.select([silent], [], [], 0)[0]
            with pytest.raises(requests.ConnectionError):
                get(url.replace('https:', 'http:'))
            assert get(f'{url}/v1/chains').status_code == 401
            proxied = {
                'Forwarded': 'proto=https;host=cloud.test',
                'X-Forwarded-Prefix': '/storm',
            }
            assert link(get(url, **proxied)) == 'https://cloud.test/storm/v1'
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.mark.parametrize(
    ('old', 'new', 'cause'),
    [
        ('', '', 'storm-manage db sync'),
        ('connection =', '# ', 'connection in group [database]'),
        ('[api]', '[api', 'Failed to parse'),
        ('[api]', '[api]\ntls_cert_file = none.pem', 'tls_cert_file'),
    ],
)
def test_storm_api_says_why_it_cannot_start(config, old, new, cause):
    config.write_text(config.read_text().replace(old, new))
    result = subprocess.run(
        [PROGRAM, '--config-file', config], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert cause in result.stderr.splitlines()[-1]
    assert 'Traceback' not in result.stderr


@pytest.mark.usefixtures('own_database')
def test_the_wsgi_module(config, database):
    script = (
        'import storm.wsgi.api, webob;'
        'request = webob.Request.blank("/v1");'
        'print(request.get_response(storm.wsgi.api.application).status)'
    )
    # oslo.config looks for storm.conf in the home directory, among others.
    environment = {**os.environ, 'HOME': str(config.parent)}
    output = subprocess.check_output(
        [sys.executable, '-c', script], env=environment, text=True
    )
    assert output == '200 OK\n'
