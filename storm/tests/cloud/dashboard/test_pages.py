"""What the pages show of a volume at work, and to whom."""

import re

import pytest

from storm.tests.cloud import test_replication
from storm.tests.cloud import users
from storm.tests.cloud.dashboard import scenes
from storm.tests.cloud.dashboard.browser import MARKUP

pytestmark = pytest.mark.thorough

EVENTS = '/project/storm_events/'


def test_the_path_follows_the_loss_of_a_copy(browser, alice, scene):
    copies = test_replication.Copies(alice, scene.volume)
    lost = next(c for c in copies.wait_in_sync() if c.id != scene.volume.id)
    browser.visit(alice, scene.chain_page)
    browser.wait(
        lambda: browser.text('.storm-stores').count('In sync') == 3, 'health'
    )
    assert browser.texts('.storm-name') == [
        *('erp-1', 'Ingress', 'Middle-box 0'),
        *('monitor', 'encrypt', 'replicate', 'Egress', 'ledger'),
    ]
    browser.look('chain')

    test_replication.lose(lost)
    browser.see('Degraded', '.storm-box')
    assert len(browser.texts('p.storm-danger')) == 1
    browser.look('chain-degraded')
    browser.see('Rebuilding', '.storm-stores')
    browser.look('chain-rebuilding')
    copies.wait_in_sync(without=lost)
    browser.wait(
        lambda: not browser.all('.storm-path .storm-warning'), 'health'
    )


def test_a_copy_is_rebuilt_and_verified(browser, alice, scene):
    def percent():
        found = re.search(r'(\d+)%', browser.text('#copies .storm-progress'))
        return int(found[1]) if found else 0

    copies = test_replication.Copies(alice, scene.volume)
    copy = next(c for c in copies.wait_in_sync() if c.id != scene.volume.id)
    name = alice.cinder.get_volume(copy.id).name
    browser.visit(alice, f'{scene.volume_page}?tab=volume__copies')
    browser.act('Replace', row=name)
    browser.look('copy-replace')
    browser.cancel()
    browser.act('Rebuild Copy', row=name)
    assert 'is lost' in browser.dialog()
    browser.look('copy-rebuild')
    browser.submit()
    first = browser.wait(percent, 'the rebuild to begin')
    browser.wait(lambda: percent() > first, 'the rebuild to go on')
    browser.look('copies')

    browser.see('Healthy', '.tab-pane.active')
    browser.act('Verify Copies')
    browser.look('copy-verify')
    browser.submit()
    browser.see('No range differs')
    browser.look('copies-verified')

    # It is offered only when no copy is proved current.
    assert 'Declare Current' not in browser.actions()
    member = alice.storm.replication.find(scene.binding['id'], copy.id)
    browser.open(f'{scene.volume_page}copies/{member["id"]}/choose/')
    browser.send()
    assert 'Confirm this' in browser.error_beside('understood')
    browser.click('label[for=id_understood]')
    browser.send()
    assert browser.text('.storm-dialog .alert-danger')
    browser.look('copy-choose')


def test_the_graphs_grow(browser, alice, scene):
    def shapes():
        lines = browser.all('.storm-chart path')
        return [line.get_attribute('d') for line in lines]

    browser.visit(alice, f'{scene.chain_page}?tab=chain__volumes')
    browser.look('chain-volumes')
    browser.follow('View Performance')
    browser.wait(lambda: len(shapes()) == 6 and all(shapes()), 'six lines')
    first = browser.wait(shapes, 'the lines')
    browser.wait(lambda: shapes() != first, 'another sample')
    peaks = re.findall(r'peak ([\d,.]+)', browser.text('figcaption'))
    assert len(peaks) == 6 and '0' not in peaks
    browser.look('performance')


def test_events_are_searched(browser, alice, scene):
    def files():
        return set(browser.texts('#events tbody td:nth-child(6)'))

    users.wait_for(
        lambda: alice.storm.events.list(path='/invoices/2026-127.txt'),
        'the last file',
    )
    browser.visit(alice, f'{scene.volume_page}?tab=volume__events')
    browser.look('volume-events')
    browser.follow('Search Events')
    browser.fill(search='invoices')
    browser.send()
    newest = browser.texts('#events tbody tr')
    browser.look('events')
    browser.follow('Next')
    assert browser.texts('#events tbody tr') != newest
    assert all('/invoices' in each for each in files())
    browser.follow('Prev')
    assert browser.texts('#events tbody tr') == newest

    for search, shown in zip(
        (MARKUP, 'caf', 'txt.exe'), scenes.ODD_NAMES.values(), strict=True
    ):
        browser.fill(search=search)
        browser.send()
        assert browser.value('search') == search
        assert files() == {f'/invoices/{shown}'}
        browser.look('events-odd')
    browser.fill(min_severity='Critical')
    browser.send()
    browser.see('No items to display')

    (event,) = alice.storm.events.list(
        volume_id=scene.volume.id, search='onerror', limit=1
    )
    browser.open(f'{EVENTS}{event["id"]}/')
    browser.see(f'/invoices/{MARKUP}')
    browser.look('event')
    browser.open(f'{EVENTS}?since=yesterday')
    assert 'valid date' in browser.error_beside('since')


def test_names_stay_text(browser, alice, admin, scene):
    with scene.named(*[MARKUP] * 4):
        browser.visit(alice, scenes.CHAINS)
        assert browser.text('#chains').count(MARKUP) >= 2
        browser.look('markup-chains')

        browser.open(scene.chain_page)
        assert browser.text('.storm-name').count(MARKUP) == 2
        assert MARKUP in browser.text('.page-header')
        browser.look('markup-chain')
        browser.act('Edit Chain')
        assert browser.value('name') == browser.value('description') == MARKUP
        browser.look('markup-edit')
        browser.submit()
        assert MARKUP in browser.text('.messages')
        assert alice.storm.chains.get(scene.chain['id'])['name'] == MARKUP
        browser.look('markup-saved')
        for action in 'Add Volume', 'Delete Chain':
            browser.act(action)
            assert MARKUP in browser.dialog()
            browser.look('markup-dialog')
            browser.cancel()

        browser.open(scene.volume_page)
        assert browser.text('.breadcrumb').count(MARKUP[:20]) == 2
        browser.act('Remove Volume')
        assert MARKUP in browser.dialog()
        browser.look('markup-volume')
        browser.cancel()
        for tab in 'Copies', 'Events':
            browser.tab(tab)
            browser.see(MARKUP, '.tab-pane.active')
            browser.look(f'markup-{tab.lower()}')

        for user, page in (
            (alice, EVENTS),
            (admin, '/admin/storm_boxes/'),
            (admin, '/admin/storm_gateways/'),
        ):
            browser.visit(user, page)
            assert MARKUP in browser.text()
            browser.look(f'markup-{page.split("_")[1][:-1]}')


def test_a_reader_sees_all_and_is_offered_nothing(
    browser, rita, scene, new_volume
):
    for page, tabs in (
        (scenes.CHAINS, ()),
        (scene.chain_page, ('Volumes', 'Events')),
        (scene.volume_page, ('Performance', 'Copies', 'Events')),
    ):
        browser.visit(rita, page)
        browser.see('accounts')
        browser.look(f'reader-{len(tabs)}')
        for tab in tabs:
            browser.tab(tab)
        assert not browser.texts('.alert-danger')
        assert not browser.actions()
    assert not browser.all('a[href^="/admin/"]')

    volume = new_volume()
    browser.open('/project/volumes/')
    browser.see(volume.name)
    assert 'Add to Chain' not in browser.actions()

    browser.open(f'{scene.chain_page}edit/')
    browser.fill(description='Not hers to change')
    browser.send()
    assert 'storm:chain:update' in browser.text('.alert-danger')
    browser.look('reader-refused')


def test_another_project_finds_nothing(browser, bob, scene):
    for page in scene.chain_page, scene.volume_page:
        browser.visit(bob, page)
        assert 'There is no' in browser.text('.messages')
        assert 'accounts' not in browser.text()
    browser.look('not-found')
    browser.open('/admin/storm_boxes/')
    assert 'not authorized' in browser.text('body')
