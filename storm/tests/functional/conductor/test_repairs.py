"""What is gone for good, and the way on from there without editing a row."""

import types

import oslo_messaging as messaging
import pytest

from storm import db
from storm import model
from storm.admin import repairs
from storm.admin.site import Site
from storm.drivers import errors as driver_errors
from storm.model import errors
from storm.tests.functional.conductor import faults
from storm.tests.functional.conductor.simulation import PROJECT

HOUR = 3600


@pytest.fixture
def site(sim):
    sim.conf.set_override('check_interval', 60, 'conductor')
    made = Site(sim.conf)
    made.database, made.drivers = sim.database, sim.context.drivers
    return made


@pytest.fixture
def dead(sim, site, monkeypatch):
    """The set of gateway hosts that do not answer. Chains begin on "old"."""
    hosts = set()

    def unless_dead(method):
        def call(host):
            if host in hosts:
                raise messaging.MessagingTimeout('no reply')
            return method(host)

        return call

    for name in 'sync', 'get_reports':
        method = getattr(sim.gateways, name)
        monkeypatch.setattr(sim.gateways, name, unless_dead(method))
    site.silent_gateways = lambda asked: [h for h in asked if h in hosts]
    set_gateways(sim, 'old')
    return hosts


def set_gateways(sim, *hosts):
    sim.conf.set_override('gateway_hosts', list(hosts), 'conductor')


def lose_gateway(sim, dead):
    dead.add('old')
    sim.gateways.built.clear()
    sim.boxes.prompt = False
    set_gateways(sim, 'new')


def test_a_dead_hosts_volumes_return_at_the_same_portal(sim, site, dead):
    chain, volume = sim.create_chain(), sim.add_disk()
    binding = sim.bind(chain, volume)
    sim.settle()
    splice = sim.attach(volume)
    sim.settle()
    portal, boxes = sim.get(db.splices, splice).portal, {**sim.compute.servers}
    lose_gateway(sim, dead)
    sim.run_for(60)
    assert not sim.boxes.write(binding)

    assert len([*repairs.abandon_gateway(site, 'old')]) == 1
    with faults.killed_everywhere(sim):
        sim.settle()

    faults.assert_online(sim, db.bindings, binding)
    assert sim.network.networks[chain].hosts == {'new'}
    assert sim.get(db.splices, splice).portal == portal
    assert sim.compute.servers == boxes and sim.boxes.write(binding)
    assert 'No chain' in next(repairs.abandon_gateway(site, 'old'))


def test_ports_follow_at_once_though_the_box_answers(sim, site, dead):
    chain = sim.create_chain()
    sim.settle()
    dead.add('old')
    set_gateways(sim, 'new')

    list(repairs.abandon_gateway(site, 'old'))
    sim.round()

    assert sim.network.networks[chain].hosts == {'new'}


def test_deletes_that_wait_for_a_dead_host_end(sim, site, dead):
    empty, used = sim.create_chain('empty'), sim.create_chain('used')
    binding = sim.bind(used, sim.add_disk())
    sim.settle()
    lose_gateway(sim, dead)
    sim.delete_chain(empty)
    sim.unbind(binding, 'keep')
    sim.run_for(600)
    assert sim.get(db.chains, empty) and sim.get(db.bindings, binding)

    list(repairs.abandon_gateway(site, 'old'))

    sim.run_until(lambda: not sim.all(db.bindings))
    sim.remove_everything('keep')
    sim.assert_nothing_left()
    assert len(sim.all(db.kept_keys)) == 1


@pytest.mark.parametrize(
    ('hosts', 'silent', 'words'),
    [
        (['old', 'new'], ['old'], 'out of .conductor. gateway_hosts'),
        (['new'], [], 'the host is not off'),
        (['new'], ['old', 'new'], 'no host .* answers'),
    ],
)
def test_no_host_is_abandoned_in_doubt(sim, site, dead, hosts, silent, words):
    chain = sim.create_chain()
    sim.round()
    set_gateways(sim, *hosts)
    dead.update(silent)

    with pytest.raises(errors.StormError, match=words):
        list(repairs.abandon_gateway(site, 'old'))

    assert sim.get(db.chains, chain).gateway_host == 'old'


def test_a_binding_leaves_a_dead_back_end(sim, site, binding, volume):
    with pytest.raises(errors.Conflict, match='is not being deleted'):
        list(repairs.abandon_claim(site, binding))
    sim.failing |= {'volume.connect', 'volume.disconnect'}
    sim.boxes.storage_away = True
    sim.unbind(binding, 'keep')
    sim.run_for(600)
    assert sim.get(db.bindings, binding).provisioning_status == 'ERROR'

    for _ in range(2):
        list(repairs.abandon_claim(site, binding))
    sim.settle()

    assert not sim.all(db.bindings) and len(sim.all(db.kept_keys)) == 1
    sim.sweep(2 * HOUR)
    assert sim.volumes.disks[volume].claimed_by == binding
    sim.failing.clear()
    sim.sweep(4 * HOUR)
    assert sim.volumes.disks[volume].claimed_by is None
    assert not sim.all(db.tombstones)


def test_an_abandoned_claim_lasts_as_long_as_its_leg(sim, site, binding):
    sim.unbind(binding, 'keep')
    list(repairs.abandon_claim(site, binding))

    sim.sweep(60)

    assert 'volume.disconnect' not in sim.effects
    sim.settle()
    sim.sweep(HOUR)
    assert 'volume.disconnect' in sim.effects


@pytest.mark.parametrize('cancelled', [False, True])
def test_an_import_leaves_a_dead_back_end(sim, site, chain, cancelled):
    source = sim.add_disk('abc')
    conversion = sim.convert(source, chain)
    sim.failing.add('volume.detach_plain')
    sim.run_until(lambda: sim.get(db.conversions, conversion).connection)
    with pytest.raises(errors.Conflict, match='is not being deleted'):
        list(repairs.abandon_claim(site, conversion))
    if cancelled:
        sim.cancel(conversion)
    else:
        sim.run_until(lambda: sim.get(db.conversions, conversion).verified)
    sim.run_for(120)
    assert sim.get(db.conversions, conversion).port

    list(repairs.abandon_claim(site, conversion))
    sim.settle()

    assert [c.finished for c in sim.all(db.conversions)] == [True][cancelled:]
    sim.failing.clear()
    sim.sweep(HOUR)
    assert sim.volumes.disks[source].claimed_by is None


def test_a_volume_that_was_deleted_while_attached(sim, binding, volume):
    splice = sim.attach(volume)
    sim.settle()
    sim.stores.destroyed[volume] = sim.volumes.disks.pop(volume)
    sim.boxes.prompt = False
    sim.run_for(60)

    sim.detach(splice)
    sim.unbind(binding, 'keep')
    sim.settle()
    sim.key_lost.add(volume)
    sim.prune()

    sim.remove_everything('keep')
    sim.assert_nothing_left()
    assert not sim.keys.passphrases


@pytest.mark.usefixtures('types')
def test_a_chain_whose_image_and_box_are_gone(sim, volume, monkeypatch):
    binding = sim.bind(sim.create_chain(services=['far', 'encrypt']), volume)
    sim.settle()

    def refuse(spec):
        raise driver_errors.Refused('the image is gone')

    with monkeypatch.context() as patch:
        patch.setattr(sim.compute, 'create', refuse)
        sim.compute.servers.clear()
        sim.run_for(60)
        sim.unbind(binding, 'keep')
        sim.run_until(lambda: not sim.all(db.bindings))

    adopted = sim.bind(sim.create_chain('other'), volume, adopt=True)
    sim.settle()
    faults.assert_online(sim, db.bindings, adopted)


def test_a_box_that_trusts_a_lost_authority(sim, site, binding, volume):
    sim.attach(volume)
    sim.settle()
    (box_id,) = sim.compute.servers
    sim.boxes.mute.add(box_id)
    sim.run_for(600)
    assert sim.boxes.write(binding)

    sim.compute.delete(box_id)
    sim.boxes.mute.clear()
    sim.run_until(lambda: sim.boxes.write(binding))

    authority = sim.context.authority.certificate.splitlines()[1]
    assert authority.encode() in sim.compute.specs[box_id].boot_data


def test_only_a_lost_key_is_forgotten(sim, site, binding, volume):
    sim.unbind(binding, 'keep')
    sim.settle()
    (key,) = sim.all(db.kept_keys)
    with pytest.raises(errors.KeyNeeded, match='still stored'):
        list(repairs.forget_key(site, key.id, abandon_data=True))
    sim.keys.passphrases.clear()
    assert sim.call('DELETE', f'keys/{key.id}').status_code == 409
    sim.failing.add('keys.fetch')
    with pytest.raises(driver_errors.DriverError):
        list(repairs.forget_key(site, key.id, abandon_data=True))
    sim.failing.clear()
    with pytest.raises(errors.KeyNeeded, match='--abandon-data'):
        list(repairs.forget_key(site, key.id))
    sim.volumes.copied.add(volume)
    del sim.volumes.disks[volume]
    with pytest.raises(errors.KeyNeeded, match='--abandon-data'):
        list(repairs.forget_key(site, key.id))

    list(repairs.forget_key(site, key.id, abandon_data=True))

    assert not sim.all(db.kept_keys)


@pytest.mark.usefixtures('types')
def test_a_deleted_project_keeps_what_its_data_needs(sim, site, chain):
    volumes = present, backed_up, gone = [sim.add_disk() for _ in range(3)]
    for volume in volumes:
        sim.bind(chain, volume)
    sim.settle()
    with sim.database.write() as tx:
        for project_id in PROJECT, 'other':
            hook = {'name': 'hook', 'url': 'url', 'taken_until': model.now()}
            db.webhooks.add(tx, model.Webhook(project_id=project_id, **hook))

    def forget(exists=False):
        site.cloud = types.SimpleNamespace(has_project=lambda _: exists)
        return '\n'.join(repairs.forget_project(site, PROJECT))

    with pytest.raises(errors.ChainInUse, match=chain):
        forget()
    sim.remove_everything('keep')
    with pytest.raises(errors.Conflict, match='Keystone still has'):
        forget(exists=True)
    (unneeded,) = sim.all(db.kept_keys, volume_id=gone)
    sim.volumes.copied.add(backed_up)
    del sim.volumes.disks[backed_up], sim.volumes.disks[gone]

    assert f'Nothing needs secret {unneeded.key_ref}' in forget()

    assert {k.volume_id for k in sim.all(db.kept_keys)} == {present, backed_up}
    assert sim.all(db.plugins)
    sim.volumes.disks.clear()
    sim.volumes.copied.clear()
    forget()
    with sim.database.read() as tx:
        assert db.projects.ids(tx) == ['other']
    assert len(sim.keys.passphrases) == 3
