"""Two conductors, and their sweep, against the real services."""

import pytest

from cloudlab import control
from cloudlab import layout
import storm.conf
from storm.drivers import loading
from storm.tests.cloud import users


@pytest.mark.thorough
def test_a_network_that_lands_after_its_chain_is_swept_away(alice, cleanup):
    conf = storm.conf.new()
    conf([], project='storm')
    neutron = loading.load(conf).network
    chain = alice.storm.chains.create(users.unique('late'), users.ENCRYPT)
    alice.delete_chain(chain)
    cleanup.callback(neutron.delete_network, chain['id'])

    neutron.create_network(
        chain['id'], alice.project_id, layout.CONTROLLER.name
    )

    users.wait_for(lambda: not neutron.find_network(chain['id']), 'the sweep')


@pytest.mark.thorough
def test_either_conductor_carries_on_when_the_other_is_killed(
    alice, admin, bound_volume, cleanup
):
    binding_id = alice.binding(bound_volume)['id']
    for conductor in 'storm-conductor-1', 'storm-conductor-2':
        cleanup.callback(control.start, conductor)
        control.kill(conductor)
        asked = admin.storm.bindings.rescan(binding_id)['rescans']
        admin.storm.bindings.wait_rescanned(binding_id, asked, layout.PATIENCE)
        control.start(conductor)
