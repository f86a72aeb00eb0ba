"""A chain that fails, or is deleted half made, leaves nothing behind.

The failures are the cloud's own: a quota that is used up, a host that does
not fit, an agent that is away.
"""

import pytest

from cloudlab import control
from storm.tests.cloud import census
from storm.tests.cloud import users


@pytest.fixture(scope='module')
def project_id(admin):
    """StorM's own project."""
    return admin.sdk.identity.find_project('storm').id


@pytest.fixture
def create(alice, admin, chain):
    """Give a function that starts a chain. The test deletes it."""
    before = census.take(admin)
    made = []

    def create():
        name = users.unique('doomed')
        made.append(alice.storm.chains.create(name, users.ENCRYPT))
        return made[-1]

    yield create
    for each in made:
        alice.delete_chain(each)
    census.wait_for_no_more_than(admin, before)


def wait_for_reason(alice, chain, words):
    def shown():
        reason = alice.storm.chains.get(chain['id'])['status_reason']
        return words.lower() in (reason or '').lower()

    users.wait_for(shown, f'the chain to give "{words}" as its reason')


def wait_for_box(admin, chain, status):
    """Return the chain's server once Nova gives it a status."""
    tag = f'storm-chain-{chain["id"]}'
    return users.wait_for(
        lambda: list(
            admin.nova.servers(all_projects=True, tags=tag, status=status)
        ),
        f'the box to be {status}',
    )[0]


@pytest.mark.parametrize(
    ('resource', 'room'),
    [
        pytest.param('port', 0, id='ingress'),
        pytest.param('port', 1, id='egress'),
        pytest.param('network', 0, id='network'),
        pytest.param('subnet', 0, id='subnet'),
        pytest.param('port', 2, id='uplink'),
        pytest.param('port', 3, id='box-port'),
    ],
)
def test_neutron_refuses(
    alice, admin, project_id, create, cleanup, resource, room
):
    neutron, plural = admin.sdk.network, f'{resource}s'
    used = len(list(getattr(neutron, plural)(project_id=project_id)))
    limit = neutron.get_quota(project_id)[plural]
    cleanup.callback(neutron.update_quota, project_id, **{plural: limit})
    neutron.update_quota(project_id, **{plural: used + room})

    chain = create()

    wait_for_reason(
        alice, chain, f"Quota exceeded for resources: ['{resource}"
    )
    alice.delete_chain(chain)


def test_nova_refuses(alice, admin, project_id, create, cleanup):
    def allow(instances):
        body = {'quota_set': {'instances': instances, 'force': True}}
        path = f'/os-quota-sets/{project_id}'
        admin.nova.put(path, json=body).raise_for_status()

    cleanup.callback(allow, admin.nova.get_quota_set(project_id).instances)
    allow(0)

    chain = create()

    wait_for_reason(alice, chain, 'Quota exceeded for instances')
    alice.delete_chain(chain)


def test_no_host_fits_the_box(alice, admin, create, cleanup):
    flavor, trait = 'storm-middlebox', 'trait:HW_CPU_AARCH64_SVE'
    admin.nova.create_flavor_extra_specs(flavor, {trait: 'required'})
    cleanup.callback(
        admin.nova.delete_flavor_extra_specs_property, flavor, trait
    )

    chain = create()

    wait_for_reason(alice, chain, 'No valid host')
    alice.delete_chain(chain)


def test_delete_at_once(alice, create):
    alice.delete_chain(create())


def test_delete_while_nova_builds_the_box(alice, admin, create):
    chain = create()
    wait_for_box(admin, chain, 'BUILD')

    alice.delete_chain(chain)


def test_delete_of_a_paused_box_while_the_agent_and_conductors_die(
    alice, admin, create, cleanup
):
    conductors = 'storm-conductor-1', 'storm-conductor-2'
    cleanup.callback(control.start, 'storm-steering-agent', *conductors)
    chain = create()
    server = wait_for_box(admin, chain, 'ACTIVE')
    users.wait_for(
        lambda: (
            ('namespace', f'storm-egress-{chain["id"]}') in census.take(admin)
        ),
        'the gateways',
    )
    control.kill('storm-steering-agent', *conductors)
    admin.nova.pause_server(server)
    alice.storm.chains.delete(chain['id'])

    control.start(*conductors)
    users.wait_for(
        lambda: not admin.nova.find_server(server.id), 'the box to go'
    )
    # Only the agent can say that the gateways have gone.
    assert alice.storm.chains.get(chain['id'])['deleting']
    control.start('storm-steering-agent')

    alice.delete_chain(chain)
