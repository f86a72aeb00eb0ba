"""What a chain needs of Neutron."""

from collections.abc import Iterator

from oslo_utils import uuidutils

from storm.admin import cloud
from storm.admin.checks import Check
from storm.admin.checks import Finding
from storm.admin.checks import failure
from storm.admin.checks import ok
from storm.admin.checks import warning
from storm.admin.preflight import common
from storm.admin.preflight import identity
from storm.admin.site import Site

#: The agents that can bind a gateway's ports.
_SWITCH_AGENTS = ('Open vSwitch agent', 'OVN Controller')
#: What a chain takes, of each quota and of the storage network's addresses.
_PER_CHAIN = {'network': 1, 'subnet': 1, 'port': 4}
_ADDRESSES_PER_CHAIN = 2


def _find(site: Site) -> cloud.Document | None:
    """Find the storage network as the driver does."""
    given = site.conf.neutron.storage_network
    if not given:
        return None
    query = {'name': given, 'project_id': site.cloud.project_id}
    if uuidutils.is_uuid_like(given):
        query = {'id': given}
    found = list(site.cloud.neutron.pages('/networks', **query))
    return found[0] if len(found) == 1 else None


def _storage_network(site: Site) -> Iterator[Finding]:
    network = _find(site)
    if network is None:
        given = site.conf.neutron.storage_network or ''
        yield failure(
            f'[neutron] storage_network, {given!r}, names no one network',
            'create the network that leads to the iSCSI targets, and set that '
            'option to its ID',
        )
        return
    if network['shared']:
        yield warning(
            'it is shared, so every tenant can join it',
            f'openstack network set --no-share {network["id"]}',
        )
    use = site.cloud.neutron.get(
        f'/network-ip-availabilities/{network["id"]}', ip_version=4
    )['network_ip_availability']
    free = sum(
        subnet['total_ips'] - subnet['used_ips']
        for subnet in use['subnet_ip_availability']
        if subnet['ip_version'] == 4
    )
    chains = free // _ADDRESSES_PER_CHAIN
    text = f'{free} free IPv4 addresses, enough for {chains} more chains'
    if chains >= common.FEW:
        yield ok(text)
    else:
        yield (warning if chains else failure)(
            text,
            f'give network {network["id"]} an IPv4 subnet, or widen its pool '
            'with "openstack subnet set --allocation-pool"',
        )


def _gateway_hosts(site: Site) -> Iterator[Finding]:
    physical = (_find(site) or {}).get('provider:physical_network')
    for host in site.conf.conductor.gateway_hosts:
        agents = [
            agent
            for agent in site.cloud.neutron.pages('/agents', host=host)
            if agent['agent_type'].startswith(_SWITCH_AGENTS)
        ]
        if not agents:
            yield failure(
                f'Neutron has no Open vSwitch or OVN agent on {host}',
                'run one there, and in [conductor] gateway_hosts name the '
                'host as "openstack network agent list" does',
            )
        elif not (alive := [agent for agent in agents if agent['alive']]):
            kind = agents[0]['agent_type']
            yield failure(f'the {kind} of {host} is down', 'start it')
        elif physical and not any(physical in _mapped(a) for a in alive):
            yield failure(
                f'{host} does not carry {physical}, and so not the storage '
                'network',
                f"add {physical} to its agent's bridge mappings",
            )
        else:
            yield ok(f'Neutron can bind ports to {host}')


def _mapped(agent: cloud.Document) -> list[str]:
    settings = agent['configurations']
    if agent['agent_type'].startswith('OVN'):
        pairs = settings.get('bridge-mappings', '').split(',')
        return [pair.partition(':')[0].strip() for pair in pairs]
    return list(settings.get('bridge_mappings', ()))


def _quotas(site: Site) -> Iterator[Finding]:
    project_id = site.cloud.project_id
    found = site.cloud.neutron.get(f'/quotas/{project_id}/details')['quota']
    quotas = {
        f'{kind}s': (found[kind]['limit'], found[kind]['used'], each)
        for kind, each in _PER_CHAIN.items()
    }
    yield from common.room(project_id, quotas)


NEUTRON = Check(
    'Neutron',
    lambda site: common.reach(site.cloud.neutron, '/networks'),
    common.endpoint_remedy('Neutron', 'neutron'),
    (identity.LOGIN,),
)
STORAGE_NETWORK = Check('Storage network', _storage_network, needs=(NEUTRON,))
GATEWAY_HOSTS = Check('Gateway hosts', _gateway_hosts, needs=(NEUTRON,))
QUOTAS = Check("Neutron's quotas", _quotas, needs=(NEUTRON,))
