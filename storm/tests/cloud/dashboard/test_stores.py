"""A dispersed volume: its members, snapshots, clones and leakage."""

import contextlib
import types

import pytest

from cloudlab import layout
from storm.tests.cloud import stores
from storm.tests.cloud import users
from storm.tests.cloud.cinder import hosts
from storm.tests.cloud.dashboard import scenes
from storm.tests.cloud.dashboard.browser import MARKUP
from storm.tests.cloud.dashboard.scenes import CHAINS

pytestmark = pytest.mark.thorough

SERVICES = [
    {'name': 'monitor', 'options': {'ransomware': 'snapshot'}},
    {'name': 'disperse', 'options': {'members': '5', 'rebuild-rate': '1M'}},
]
POPULATE = f"""
echo monday >day
for n in $(seq 60); do
    head -c $((n % 4 * 4000 + 1000)) /dev/urandom >note-$n
done
head -c 4194304 /dev/urandom >scan
{scenes.POPULATE}
"""


@pytest.fixture(scope='module')
def archive(alice, guest):
    """A detached volume with files, in a chain of its own."""
    with contextlib.ExitStack() as stack:
        chain = alice.storm.chains.create('archive', SERVICES)
        stack.callback(alice.delete_chain, chain)
        store = stores.Store(alice, chain, stack)
        alice.cinder.update_volume(store.volume.id, name='records')
        with guest.mounted(store.volume, blank=True) as run:
            run(POPULATE)
        yield types.SimpleNamespace(
            chain=chain,
            store=store,
            page=f'{CHAINS}volumes/{store.binding["id"]}/',
        )


def wait_detached(user, volume):
    users.wait_for(
        lambda: not user.storm.splices.list(volume_id=volume.id), 'no splice'
    )


def wait_for_clone(user, cleanup, name):
    clone = user.cinder.find_volume(name)
    cleanup.callback(user.delete_volume, clone)
    user.storm.bindings.wait(user.binding(clone)['id'], layout.PATIENCE)
    return clone


def test_the_form_explains_a_parity_that_cannot_work(browser, alice):
    browser.visit(alice, CHAINS)
    browser.act('Create Chain')
    for service in 'disperse', 'dedup':
        browser.click(f'[data-storm-add={service}]')
    browser.fill(name=users.unique('refused'), **{'disperse:parity': '2'})
    browser.submit_in_vain()
    assert 'members=5' in browser.error_beside('disperse:members')
    browser.look('create-store')


def test_leakage_is_measured_once(browser, alice, archive):
    browser.visit(alice, archive.page)
    browser.tab('Leakage')
    browser.look('leakage-unmeasured')
    browser.follow('Measure')
    browser.see('Scattering is not encryption')
    rows = [each.split() for each in browser.texts('#leaks tbody tr')]
    assert [row[0] for row in rows] == ['1', '2', '3', '4', '5']
    whole_files = [float(row[3].rstrip('%')) for row in rows]
    assert 0 < whole_files[0] < whole_files[2] < whole_files[3] == 100
    assert len(browser.all('.storm-leakage > svg path')) == 5
    assert browser.all('.tab-pane.active > [data-storm-final]')
    browser.look('leakage')


def test_members_are_added_replaced_and_verified(browser, alice, archive):
    def further():
        members = alice.storm.dispersal.members(archive.store.binding['id'])
        return [each for each in members if each['role'] == 'member']

    def wait_for_six_without(member):
        def whole():
            shown = browser.text('#members tbody')
            gone = member['volume_name'] not in shown
            return gone and shown.count('In sync') == 6

        browser.wait(whole, 'six members in sync')

    lost, unwanted, *_ = further()
    browser.visit(alice, f'{CHAINS}{archive.chain["id"]}/')
    browser.act('Edit Chain')
    assert not browser.field('disperse:parity').is_enabled()
    browser.fill(**{'disperse:members': '6'})
    browser.look('edit-store')
    browser.submit()
    browser.wait(
        lambda: browser.text('.storm-stores').count('In sync') == 6, 'six'
    )

    browser.open(f'{archive.page}?tab=volume__members')
    assert 'Copies' not in browser.texts('.nav-tabs a')
    hosts.lose(types.SimpleNamespace(id=lost['volume_id']))
    browser.see('Degraded', '.tab-pane.active')
    browser.look('members-degraded')
    wait_for_six_without(lost)

    browser.act('Rebuild Member', row=unwanted['volume_name'])
    browser.look('member-rebuild')
    browser.submit()
    browser.act('Replace Member', row=unwanted['volume_name'])
    assert 'is deleted' in browser.dialog()
    browser.look('member-replace')
    browser.submit()
    browser.look('members-replacing')
    wait_for_six_without(unwanted)

    browser.act('Verify Members')
    browser.look('member-verify')
    browser.submit()
    browser.see('No block is damaged')
    browser.look('members')


def test_snapshots_are_cloned_rolled_back_to_and_deleted(
    browser, alice, guest, archive, cleanup
):
    def take(name):
        browser.act('Take Snapshot')
        browser.fill(name=name)
        browser.look('snapshot-take')
        browser.submit()
        made = archive.store.wait_for_snapshot(name)
        return alice.storm.snapshots.wait(made['id'], layout.PATIENCE)

    def day(volume):
        with guest.mounted(volume) as run:
            return run('cat day')

    volume, page = archive.store.volume, archive.page
    browser.visit(alice, f'{page}?tab=volume__snapshots')
    monday = take('monday')
    with guest.mounted(volume) as run:
        run('echo tuesday >day; sync')
        take('tuesday')
        browser.act('Roll Back', row='monday')
        browser.submit_in_vain()
        assert 'Confirm this' in browser.error_beside('understood')
        browser.click('label[for=id_understood]')
        browser.submit_in_vain()
        assert 'detach' in browser.text('.modal .alert')
        browser.look('roll-back-refused')
        browser.cancel()

    browser.act('Clone', row='monday')
    browser.fill(name='audit')
    browser.look('snapshot-clone')
    browser.submit()
    clone = wait_for_clone(alice, cleanup, 'audit')
    assert day(clone) == 'monday'
    # The monitor's own snapshots of both volumes lie between these.
    tree = ['monday', 'audit', 'tuesday', 'records']
    browser.wait(
        lambda: (
            [n for n in browser.texts('.storm-version') if n in tree] == tree
        ),
        'the tree',
    )
    browser.look('snapshots')
    browser.act('Remove Volume')
    assert 'audit' in browser.dialog()
    assert not browser.all('.modal [type=submit]')
    browser.look('remove-cloned')
    browser.cancel()

    wait_detached(alice, volume)
    browser.act('Roll Back', row='monday')
    browser.click('label[for=id_understood]')
    browser.look('roll-back')
    browser.submit()
    binding_id = archive.store.binding['id']
    alice.storm.bindings.wait_rolled_back(binding_id, layout.PATIENCE)
    assert day(volume) == 'monday'
    browser.look('snapshots-rolled-back')

    browser.follow('audit')
    browser.see('Clone of records', '.storm-path')
    browser.look('clone')
    browser.tab('Snapshots')
    browser.act('Roll Back', row='tuesday')
    assert browser.value('binding_id') == ''
    browser.cancel()
    browser.act('Delete Snapshot', row='monday')
    browser.look('snapshot-delete')
    browser.submit()
    alice.storm.snapshots.wait_deleted(monday['id'], layout.PATIENCE)

    wait_detached(alice, clone)
    browser.act('Remove Volume')
    assert not browser.all('[value=keep]')
    browser.submit_in_vain()
    assert 'Confirm this' in browser.error_beside('understood')
    browser.look('remove-clone')
    browser.click('label[for=id_understood]')
    browser.submit()
    users.wait_for(lambda: not alice.binding(clone), 'the clone to go')


def test_names_stay_text_and_a_reader_is_offered_nothing(
    browser, alice, rita, archive, cleanup
):
    store = archive.store
    snapshot = store.snapshot(MARKUP)
    cleanup.callback(alice.storm.snapshots.delete, snapshot['id'])
    made = alice.storm.snapshots.restore(snapshot['id'], name=MARKUP)
    clone = wait_for_clone(alice, cleanup, made['binding']['volume_id'])
    cleanup.callback(alice.cinder.update_volume, store.volume, name='records')
    alice.cinder.update_volume(store.volume.id, name=MARKUP)

    browser.visit(alice, f'{CHAINS}volumes/{alice.binding(clone)["id"]}/')
    assert f'Clone of {MARKUP}' in browser.text('.storm-path')
    assert MARKUP in browser.text('.storm-store')
    browser.look('markup-clone')
    browser.open(f'{archive.page}?tab=volume__snapshots')
    assert browser.texts('.storm-version').count(MARKUP) == 3
    for action in 'Clone', 'Roll Back', 'Delete Snapshot':
        browser.act(action, row=MARKUP)
        assert MARKUP in browser.dialog()
        browser.look('markup-snapshot')
        browser.cancel()
    browser.act('Remove Volume')
    assert browser.dialog().count(MARKUP) == 2
    browser.look('markup-remove')

    browser.visit(rita, archive.page)
    assert 'Leakage' not in browser.texts('.nav-tabs a')
    for tab in 'Members', 'Snapshots':
        browser.tab(tab)
        browser.see(MARKUP, '.tab-pane.active')
        browser.look('reader-store')
    assert not browser.actions()


def test_an_incident_is_restored_as_a_clone(
    browser, alice, guest, archive, cleanup
):
    storm, volume = alice.storm, archive.store.volume
    with guest.mounted(volume) as run:
        run(f'{scenes.SCRAMBLE}\nwait')
        (incident,) = users.wait_for(
            lambda: storm.incidents.list(volume_id=volume.id), 'an incident'
        )
    cleanup.callback(storm.incidents.dismiss, incident['id'])

    browser.visit(alice, f'{scenes.INCIDENTS}{incident["id"]}/')
    browser.act('Restore')
    assert 'It is a clone' in browser.dialog()
    assert not browser.all('[name=chain_id]')
    browser.look('restore-clone')
    browser.submit()
    browser.see('Clone of records', '.storm-path')
    restored = wait_for_clone(alice, cleanup, 'records-restored')
    with guest.mounted(restored) as run:
        assert 'To be paid' in run('head -n 1 invoices/2026-101.txt')
