"""An attack, and what is done about it on the incident's page."""

import pytest

from cloudlab import layout
from storm.tests.cloud import users
from storm.tests.cloud.dashboard import scenes
from storm.tests.cloud.dashboard.browser import MARKUP
from storm.tests.cloud.dashboard.scenes import INCIDENTS

pytestmark = pytest.mark.thorough


@pytest.fixture(scope='module')
def incident(alice, scene):
    storm, of_volume = alice.storm, {'volume_id': scene.volume.id}
    users.wait_for(
        lambda: any(s['clean'] for s in storm.snapshots.list(**of_volume)),
        'a clean snapshot',
    )
    scene.run(scenes.SCRAMBLE)
    (found,) = users.wait_for(
        lambda: storm.incidents.list(**of_volume), 'an incident'
    )
    try:
        users.wait_for(
            lambda: len(storm.incidents.files(found['id'])) >= 20, 'its files'
        )
        yield found
    finally:
        storm.incidents.dismiss(found['id'])


def test_the_damaged_files_are_listed(browser, alice, scene, incident):
    browser.visit(alice, INCIDENTS)
    browser.see('Open, writes held')
    browser.look('incidents')
    browser.open(scene.volume_page)
    browser.look('volume')
    browser.follow('Show the incident')
    files = browser.texts('#files tbody td:first-child')
    for shown in scenes.ODD_NAMES.values():
        assert f'/invoices/{shown}' in files
    browser.look('incident')

    with scene.named(*[MARKUP] * 4):
        browser.open(f'{INCIDENTS}{incident["id"]}/')
        assert MARKUP in browser.text('.page-header')
        for action in 'Restore', 'Release Writes', 'Dismiss Incident':
            browser.act(action)
            assert MARKUP in browser.dialog()
            browser.look('markup-incident')
            browser.cancel()
    assert alice.storm.incidents.get(incident['id'])['held']


def test_a_reader_decides_nothing(browser, rita, incident):
    for page in INCIDENTS, f'{INCIDENTS}{incident["id"]}/':
        browser.visit(rita, page)
        browser.see('Open, writes held')
        assert not browser.actions()


def test_restore_release_and_dismiss(browser, alice, incident, cleanup):
    def now():
        return alice.storm.incidents.get(incident['id'])

    page = f'{INCIDENTS}{incident["id"]}/'
    browser.visit(alice, page)
    browser.act('Restore')
    browser.look('restore')
    browser.submit()
    restored = alice.cinder.get_volume(now()['restored_volume_id'])
    cleanup.callback(alice.delete_volume, restored)
    assert restored.name == 'ledger-restored'
    browser.see('ledger-restored', '.page-header')
    alice.storm.bindings.wait(alice.binding(restored)['id'], layout.PATIENCE)

    browser.open(page)
    browser.act('Release Writes')
    assert 'they destroy files' in browser.dialog()
    browser.look('release')
    browser.submit()
    browser.see('Released', '.detail')
    assert not now()['held'] and 'Release Writes' not in browser.actions()

    users.wait_for(lambda: now()['listed'] == 30, 'the rest of the attack')
    browser.act('Dismiss Incident')
    assert 'will be deleted' in browser.dialog()
    browser.look('dismiss')
    browser.submit()
    browser.see('Dismissed', '.detail')
    assert now()['state'] == 'dismissed'
    browser.look('incident-dismissed')
    browser.follow('Next')
    assert len(browser.texts('#files tbody tr')) == 10
