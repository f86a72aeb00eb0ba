"""Horizon in a cloud where StorM is down, or absent."""

import pytest

from cloudlab import layout
from storm.client.transport import SERVICE_TYPE
from storm.tests.cloud.cinder import hosts
from storm.tests.cloud.dashboard.scenes import CHAINS

pytestmark = pytest.mark.thorough

DOWN = 'StorM cannot be reached'
VOLUMES = '/project/volumes/'


def test_storm_is_down(browser, alice, chain, new_volume):
    volume, page = new_volume(), f'{CHAINS}{chain["id"]}/'
    browser.visit(alice, page)
    browser.act('Edit Chain')
    browser.fill(description='Typed with care')
    with hosts.storm_down():
        browser.submit_in_vain()
        assert DOWN in browser.dialog()
        assert browser.value('description') == 'Typed with care'
        browser.cancel()
        browser.see(DOWN)
        assert not browser.all('.storm-path')
        browser.look('down-chain')

        browser.open(CHAINS)
        assert DOWN in browser.text('#chains')
        browser.look('down-chains')

        browser.open(VOLUMES)
        assert not browser.text('.messages')
        browser.act('Add to Chain', row=volume.name)
        assert DOWN in browser.dialog()
        browser.look('down-join')
        browser.open(f'{VOLUMES}{volume.id}/')
        browser.tab('Chain')
        browser.see(DOWN)


def test_storm_is_absent(browser, admin, alice, newcomer, cleanup):
    project = newcomer.project
    sdk = alice.sdk.connect_as(
        username=newcomer.name,
        password=layout.PASSWORD,
        project_name=project.name,
    )
    volume = sdk.create_volume(1, name='mine', volume_type='plain-small')
    cleanup.callback(sdk.delete_volume, volume.id)
    # A project that is given some endpoints has no others in its catalog.
    keystone = admin.sdk.identity
    (storm,) = keystone.services(type=SERVICE_TYPE)
    for endpoint in keystone.endpoints():
        if endpoint.service_id != storm.id:
            keystone.put(
                f'OS-EP-FILTER/projects/{project.id}/endpoints/{endpoint.id}'
            ).raise_for_status()

    browser.visit(newcomer, VOLUMES)
    assert 'Edit Volume' in browser.actions()
    assert 'Add to Chain' not in browser.actions()
    assert not browser.all('a[href*=storm_]') and not browser.text('.messages')
    browser.look('absent')
    browser.follow('mine')
    assert 'Chain' not in browser.texts('.nav-tabs a')
