"""A member's first chain, from start to end, in the browser alone."""

import re
import shlex

from storm.tests.cloud import users
from storm.tests.cloud.dashboard.browser import MARKUP
from storm.tests.cloud.dashboard.scenes import CHAINS

SAVED = re.compile(r'Space Saved\s+1\.\d\sMB')


def test_a_member_builds_uses_and_deletes_a_chain(
    browser, alice, guest, new_volume, cleanup
):
    stem = users.unique('story')
    name, volume = f'{stem} {MARKUP}', new_volume(users.STORE_TYPE)

    browser.visit(alice, CHAINS)
    browser.act('Create Chain')
    browser.fill(name=name)
    for service in 'encrypt', 'disperse', 'monitor', 'dedup':
        browser.click(f'[data-storm-add={service}]')
    browser.fill(**{'monitor:watch': '/inbox/**', 'encrypt:discard': 'on'})
    browser.submit()
    chain = alice.storm.chains.find(name)
    cleanup.callback(alice.delete_chain, chain)
    assert chain['services'] == [
        {'name': 'monitor', 'options': {'watch': ['/inbox/**']}},
        {'name': 'dedup', 'options': {}},
        {'name': 'encrypt', 'options': {'discard': ['on']}},
        {'name': 'disperse', 'options': {}},
    ]
    browser.see(name, '.page-header')
    browser.look('story-starting')
    browser.see('Running', '.storm-box')

    browser.act('Add Volume')
    browser.fill(volume=volume.name)
    browser.look('add-volume')
    browser.submit()
    browser.see('Online', '#volumes')

    with guest.mounted(volume, blank=True) as run:
        run(f'mkdir inbox; echo hello >inbox/{shlex.quote(MARKUP)}; sync')
        browser.tab('Events')
        browser.see(f'/inbox/{MARKUP}', '#events')
        browser.look('story-events')
        run('head -c 1048576 /dev/urandom >noise; cp noise twin; sync')

    browser.tab('Volumes')
    browser.follow(volume.name)
    browser.wait(lambda: SAVED.search(browser.text()), 'the twin to count')
    assert browser.text('.storm-stores').count('In sync') == 3
    browser.look('story-store')
    browser.tab('Snapshots')
    browser.act('Take Snapshot')
    browser.fill(name=MARKUP)
    browser.submit()
    browser.see('Ready', '#versions')
    assert browser.texts('.storm-version') == [MARKUP, volume.name]
    browser.look('story-snapshots')

    members = alice.storm.dispersal.members(alice.binding(volume)['id'])
    users.wait_for(
        lambda: not alice.storm.splices.list(volume_id=volume.id), 'no splice'
    )
    browser.act('Remove Volume')
    assert 'Its 2 other members are erased and deleted' in browser.dialog()
    assert 'Its snapshot is lost too' in browser.dialog()
    browser.click('[value=destroy]')
    browser.submit_in_vain()
    assert 'Confirm this' in browser.error_beside('understood')
    assert not alice.binding(volume)['deleting']
    browser.look('remove-volume')
    browser.click('label[for=id_understood]')
    browser.submit()
    browser.see('No items to display', '#volumes')
    assert not users.backing_file(volume).read_bytes().strip(b'\0')
    left = [m for m in members if alice.cinder.find_volume(m['volume_id'])]
    assert [each['role'] for each in left] == ['original']

    browser.act('Delete Chain')
    assert name in browser.dialog()
    browser.look('delete-chain')
    browser.submit()
    browser.wait(lambda: stem not in browser.text('#chains'), 'the row to go')
    assert not alice.storm.chains.list(name=name)
    browser.look('story-end')
