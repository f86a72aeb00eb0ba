"""storm-status preflight, in a cloud that has all, and as if it had not."""

import socket

import pytest

from cloudlab import layout
from storm.pki import authority
from storm.tests.cloud import users


def assert_named(report, expected):
    amiss = report.amiss
    assert report.status == 2
    for check, words in expected.items():
        for word in [words] if isinstance(words, str) else words:
            assert word in amiss.get(check, ''), amiss


@pytest.fixture
def shut():
    """An address at which nothing listens."""
    with socket.socket() as bound:
        bound.bind(('127.0.0.1', 0))
        yield f'127.0.0.1:{bound.getsockname()[1]}'


@pytest.mark.usefixtures('chain')
def test_the_lab_lacks_nothing(status):
    report = status('preflight')

    assert (report.status, report.amiss) == (0, {})
    assert 'Middle-boxes' in report.about('one answers behind host1')


@pytest.mark.usefixtures('chain')
def test_one_run_names_every_lack(status, shut, tmp_path):
    authority.Authority(tmp_path / 'another')
    report = status(
        'preflight',
        f'[conductor]\npki_dir = {tmp_path}/another\n'
        '[drivers]\nkeys_driver = standalone\n'
        '[keystone_authtoken]\npassword = wrong\n'
        f'[barbican]\nendpoint_override = http://{shut}\n'
        '[nova]\nflavor = no-flavor\nimage_tag = no-tag\nflavour = typo\n'
        'availability_zone = no-zone\n'
        '[neutron]\nstorage_network = no-network\n'
        '[cinder]\nchainable_volume_type = plain\n',
    )

    expected = {
        'Configuration': 'flavour',
        'Drivers': 'keys_driver = openstack',
        'Middle-boxes': 'authority.pem',
        'Token validation': '401',
        'Barbican': shut,
        'Nova': 'no-zone',
        'Flavor': 'openstack flavor create no-flavor',
        'Image': '--tag no-tag',
        'Storage network': 'no-network',
        'Volume types': "no chainable type 'plain'",
    }
    assert_named(report, expected)
    assert report.amiss.keys() == expected.keys()


@pytest.mark.thorough
def test_a_user_without_its_roles(status):
    more = '[service_auth]\nusername = alice\nproject_name = red\n'

    report = status('preflight', more)

    assert_named(report, {'Credentials': ['role admin', 'role service']})


@pytest.mark.thorough
def test_what_is_away_or_too_old(status, shut):
    legacy = layout.ENDPOINTS['compute'].replace('v2.1', 'v2')
    report = status(
        'preflight',
        f'[database]\nconnection = mysql+pymysql://storm:hush@{shut}/storm\n'
        '[conductor]\ngateway_hosts = host1,host2,host3\n'
        f'[nova]\nendpoint_override = {legacy}\n'
        '[glance]\nregion_name = no-region\n',
        timeout=30,
    )

    assert_named(
        report,
        {
            'Database': "Can't connect",
            'Steering agents': ['host2 does not', 'host3 does not'],
            'Gateway hosts': 'no Open vSwitch or OVN agent on host3',
            'Nova': 'lacks microversion "compute 2.69"',
            'Flavor': 'not checked',
            'Image': 'no-region',
        },
    )
    assert not report.about('hush')


@pytest.mark.thorough
def test_what_is_used_up_or_unfit(status, admin, project, cleanup):
    keystone, neutron = admin.sdk.identity, admin.sdk.network
    for role in map(keystone.find_role, ('admin', 'service')):
        keystone.assign_project_role_to_user(
            project, keystone.find_user('storm'), role
        )
    network = neutron.create_network(project_id=project.id, shared=True)
    cleanup.callback(neutron.delete_network, network)
    neutron.create_subnet(
        network_id=network.id,
        ip_version=4,
        cidr='192.0.2.0/30',
        enable_dhcp=False,
    )
    cleanup.callback(neutron.delete_quota, project.id)
    admin.cli(
        *('quota', 'set', '--instances=0', '--cores=2', '--ports=3'),
        *('--snapshots=0', project.id),
    )
    kind = admin.cinder.create_type(
        name=users.unique('operator'),
        is_public=False,
        extra_specs={
            'storm_splice': '<is> True',
            'volume_backend_name': 'unwrapped',
            'storm:copy_type': 'plain',
        },
    )
    cleanup.callback(admin.cinder.delete_type, kind)

    report = status(
        'preflight',
        f'[service_auth]\nproject_name = {project.name}\n'
        f'[neutron]\nstorage_network = {network.id}\n'
        '[nova]\nflavor = tiny\n',
    )

    assert_named(
        report,
        {
            'Flavor': '192 MiB',
            "Nova's quotas": ['--instances', '--cores'],
            "Neutron's quotas": '--ports',
            "Cinder's quotas": '--snapshots',
            'Storage network': ['--no-share', '1 free IPv4'],
            'Volume types': ['no wrapped back end fits', 'storm:copy_type'],
        },
    )
