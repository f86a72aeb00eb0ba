"""Building and editing chains, and adding volumes."""

import pytest

from cloudlab import layout
from storm.tests.cloud import users
from storm.tests.cloud.dashboard.browser import MARKUP
from storm.tests.cloud.dashboard.scenes import CHAINS

pytestmark = pytest.mark.thorough

RULES = layout.SOURCES.parent.parent / 'etc/rules/ganiw.rules'


def stack(browser):
    return browser.texts('.storm-stack .panel-heading strong')


def test_a_refusal_is_shown_beside_its_option(browser, alice):
    name = users.unique('refused')
    browser.visit(alice, CHAINS)
    browser.act('Create Chain')
    browser.look('create-empty')
    for service in 'replicate', 'encrypt', 'monitor':
        browser.click(f'[data-storm-add={service}]')
    assert stack(browser) == ['monitor', 'encrypt', 'replicate']
    browser.click('[data-storm-service=replicate] [data-storm-move=out]')
    browser.fill(name='accounts', description='For the finance team')
    browser.fill(
        **{'monitor:watch': '/invoices/**', 'monitor:ransomware': 'hold'}
    )
    browser.look('create')

    browser.fill(name=name, **{'monitor:snapshot-every': MARKUP})
    browser.submit_in_vain()
    assert 'such as 30m' in browser.error_beside('monitor:snapshot-every')
    assert browser.value('monitor:snapshot-every') == MARKUP
    assert browser.value('monitor:watch') == '/invoices/**'
    browser.look('create-refused')

    browser.fill(**{'monitor:snapshot-every': ''})
    browser.fill(**{'monitor:rules': 'version 1\nnonsense'})
    browser.submit_in_vain()
    assert 'line 2' in browser.error_beside('monitor:rules').lower()

    browser.all('[data-storm-load]')[0].send_keys(str(RULES))
    browser.wait(
        lambda: browser.value('monitor:rules') == RULES.read_text(), 'the file'
    )
    browser.click('[data-storm-service=monitor] [data-storm-move=down]')
    browser.submit_in_vain()
    assert stack(browser) == ['encrypt', 'monitor']
    assert 'encrypt' in browser.text('.storm-card .alert')
    browser.look('create-misordered')
    assert not alice.storm.chains.list(name=name)


def test_a_tenants_plugin_gets_a_form(browser, alice, scene, cleanup):
    name, types = users.unique('inject'), alice.storm.service_types
    types.create(name, '/usr/lib/storm/examples/inject.so', description=MARKUP)
    cleanup.callback(types.delete, name)
    kind = types.wait(name, layout.PATIENCE)
    before = alice.storm.chains.get(scene.chain['id'])['services']
    cleanup.callback(alice.change, scene.chain, before)

    browser.visit(alice, scene.chain_page)
    browser.act('Edit Chain')
    browser.click(f'[data-storm-add={name}]')
    card = f'[data-storm-service={name}]'
    assert MARKUP in browser.dialog()
    assert browser.texts(f'{card} .control-label') == [
        option['name'] for option in kind['options']
    ]
    browser.fill(**{f'{name}:op': 'flush', f'{name}:delay': '1'})
    browser.fill(**{f'{name}:box': 'shared'})
    browser.look('edit-plugin')
    browser.submit()

    options = {'op': ['flush'], 'delay': ['1'], 'box': ['shared']}
    monitor, mine, *rest = alice.storm.chains.get(scene.chain['id'])[
        'services'
    ]
    assert mine == {'name': name, 'options': options}
    assert [monitor, *rest] == before
    browser.see(name, '.storm-box')


def test_an_edit_spares_the_data_and_others_changes(
    browser, alice, scene, cleanup
):
    chains, chain_id = alice.storm.chains, scene.chain['id']
    before = chains.get(chain_id)
    cleanup.callback(
        chains.update, chain_id, description=before['description']
    )
    browser.visit(alice, scene.chain_page)
    browser.act('Edit Chain')
    assert not browser.field('encrypt:sector-size').is_enabled()
    assert not browser.all('[data-storm-service=encrypt] .fa-times')
    browser.look('edit')

    chains.update(chain_id, description=MARKUP)
    browser.fill(description='Mine')
    browser.submit_in_vain()
    assert MARKUP in browser.dialog()
    assert chains.get(chain_id)['description'] == MARKUP
    browser.look('edit-clash')
    browser.submit()
    after = chains.get(chain_id)
    assert after['description'] == 'Mine'
    assert after['services'] == before['services']


def test_an_edit_that_deletes_copies_asks_first(
    browser, alice, scene, cleanup
):
    def services():
        return alice.storm.chains.get(scene.chain['id'])['services']

    before = services()
    cleanup.callback(alice.change, scene.chain, before)
    browser.visit(alice, scene.chain_page)
    browser.act('Edit Chain')
    browser.click('[data-storm-service=replicate] [data-storm-move=out]')
    browser.submit_in_vain()
    assert 'The copies of every volume will be deleted' in browser.dialog()
    assert services() == before
    browser.look('edit-loss')

    # The tick is for that loss, and for no other.
    browser.click('label[for=id_understood]')
    browser.click('[data-storm-add=replicate]')
    browser.fill(**{'monitor:snapshot-keep': '2'})
    browser.submit_in_vain()
    assert 'The older snapshots will be deleted' in browser.dialog()
    assert services() == before
    browser.click('label[for=id_understood]')
    browser.submit()
    monitor, *rest = services()
    assert monitor['options']['snapshot-keep'] == ['2'] and rest == before[1:]


def test_a_volume_joins_from_the_volumes_table(
    browser, alice, scene, new_volume
):
    unfit, volume = new_volume('plain-small'), new_volume('chainable-tiny')
    browser.visit(alice, '/project/volumes/')
    browser.act('Add to Chain', row=unfit.name)
    browser.fill(chain_id='accounts')
    browser.submit_in_vain()
    assert 'type' in browser.text('.modal .alert, .modal .has-error')
    browser.look('join-refused')
    browser.cancel()

    browser.act('Add to Chain', row=volume.name)
    browser.fill(chain_id='accounts')
    assert not browser.field('password').is_displayed()
    browser.click('label[for=id_adopt]')
    browser.wait(browser.field('password').is_displayed, 'the passphrase')
    browser.look('join')
    browser.click('label[for=id_adopt]')
    browser.submit()
    binding = alice.binding(volume)
    assert binding['chain_id'] == scene.chain['id'] and not binding['adopt']
    alice.storm.bindings.wait(binding['id'], layout.PATIENCE)

    browser.open(f'/project/volumes/{volume.id}/')
    browser.tab('Chain')
    browser.see('This volume is in chain accounts')
    browser.look('cinder-tab')

    browser.follow('Show its health')
    browser.act('Remove Volume')
    browser.look('remove-replicated')
    browser.submit()
    users.wait_for(lambda: not alice.binding(volume), 'the binding to go')
    assert users.backing_file(volume).read_bytes().startswith(b'LUKS')


def test_what_is_in_use_cannot_be_deleted(browser, alice, scene):
    for page, action, advice in (
        (scene.chain_page, 'Delete Chain', 'Remove it first'),
        (scene.volume_page, 'Remove Volume', 'Detach it'),
    ):
        browser.visit(alice, page)
        browser.act(action)
        assert advice in browser.dialog()
        assert not browser.all('.modal [type=submit]')
        browser.look(f'blocked-{action.split()[0].lower()}')
