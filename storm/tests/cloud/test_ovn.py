"""StorM where OVN binds Neutron's ports: ``tools/lab up --network ovn``."""

import pytest

from cloudlab import control
from cloudlab import layout
from cloudlab import state
import harness
from storm.tests.cloud import users

pytestmark = pytest.mark.usefixtures('lab_with_ovn')


@pytest.fixture(scope='session')
def lab_with_ovn():
    assert state.network() == 'ovn', 'run tools/lab up --network ovn first'


def claimed_ports():
    """The ports that an ovn-controller has claimed and has flows for."""
    listed = harness.run(
        *('ovn-sbctl', '--bare', '--columns=logical_port'),
        *('find', 'Port_Binding', 'up=true', 'chassis!=[]'),
    )
    return set(listed.stdout.split())


def test_a_splice_carries_io_through_ports_that_ovn_binds(
    admin, chain, guest, bound_volume
):
    ports = list(
        admin.sdk.network.ports(project_id=users.User('storm').project_id)
    )
    assert len(ports) == 4  # Two gateways, the uplink and the box.
    assert {
        port.binding_vif_details['bound_drivers']['0'] for port in ports
    } == {'ovn'}
    users.wait_for(
        lambda: {port.id for port in ports} <= claimed_ports(),
        "OVN to claim the chain's ports",
    )

    with guest.attached(bound_volume) as device, guest.load(device) as load:
        # As it starts, ovn-controller deletes every flow that is not its own.
        control.restart('ovn-controller', 'ovn-northd')
        flows_restored()
        load.wait_for_writes()

    stored = users.backing_file(bound_volume).read_bytes()
    assert stored.startswith(b'LUKS\xba\xbe\x00\x02')
    assert harness.LOAD_MARKER not in stored


def flows_restored():
    """Wait until every host has applied all that OVN's databases hold."""
    harness.run('ovn-nbctl', '--wait=hv', 'sync', timeout=layout.PATIENCE)
