"""A member's first chain, from start to end, in the browser alone."""

import shlex

from storm.tests.cloud import users
from storm.tests.cloud.dashboard.browser import MARKUP
from storm.tests.cloud.dashboard.scenes import CHAINS


def test_a_member_builds_uses_and_deletes_a_chain(
    browser, alice, guest, new_volume, cleanup
):
    stem = users.unique('story')
    name, volume = f'{stem} {MARKUP}', new_volume('chainable-tiny')

    browser.visit(alice, CHAINS)
    browser.act('Create Chain')
    browser.fill(name=name)
    browser.click('[data-storm-add=encrypt]')
    browser.click('[data-storm-add=monitor]')
    browser.fill(**{'monitor:watch': '/inbox/**', 'encrypt:discard': 'on'})
    browser.submit()
    chain = alice.storm.chains.find(name)
    cleanup.callback(alice.delete_chain, chain)
    assert chain['services'] == [
        {'name': 'monitor', 'options': {'watch': ['/inbox/**']}},
        {'name': 'encrypt', 'options': {'discard': ['on']}},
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

    browser.tab('Volumes')
    users.wait_for(
        lambda: not alice.storm.splices.list(volume_id=volume.id), 'no splice'
    )
    browser.act('Remove Volume', row=volume.name)
    browser.click('[value=destroy]')
    browser.submit_in_vain()
    assert 'Confirm this' in browser.error_beside('understood')
    assert not alice.binding(volume)['deleting']
    browser.look('remove-volume')
    browser.click('label[for=id_understood]')
    browser.submit()
    browser.see('No items to display', '#volumes')
    assert not users.backing_file(volume).read_bytes().startswith(b'LUKS')

    browser.act('Delete Chain')
    assert name in browser.dialog()
    browser.look('delete-chain')
    browser.submit()
    browser.wait(lambda: stem not in browser.text('#chains'), 'the row to go')
    assert not alice.storm.chains.list(name=name)
    browser.look('story-end')
