"""A chain's network and ports, in Neutron.

What is StorM's is known by its name within StorM's own project. Neutron lets
names repeat, so each thing is kept single by something that may not:

* a port by its MAC, which follows from its name;
* the subnet by its addresses;
* the network by the ingress port, whose description names it.
"""

from collections.abc import Iterator
import contextlib
import hashlib
import ipaddress
from typing import Any

from keystoneauth1 import exceptions as keystone_errors
from keystoneauth1 import loading
from neutronclient.common import exceptions as neutron_errors
from neutronclient.v2_0 import client
from oslo_config import cfg
from oslo_utils import uuidutils

from storm.drivers import errors
from storm.drivers import network
from storm.drivers.openstack import session
from storm.model import errors as model_errors
from storm.model import steering

SECURITY_GROUP = 'storm-gateways'
DEVICE_OWNER = 'storm:gateway'

_ROLES = ('ingress', 'egress', 'uplink')
_ROUTER = str(steering.CHAIN_SUBNET[1])
_NOT_BOUND = ('unbound', 'binding_failed')

Resource = dict[str, Any]


@contextlib.contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except neutron_errors.NeutronClientException as error:
        # The next line is the request's ID, which differs at every try.
        cause = str(error).partition('\n')[0]
        raise errors.DriverError(f'Neutron: {cause}') from error
    except keystone_errors.ClientException as error:
        raise errors.DriverError(f'cannot reach Neutron: {error}') from error


class NeutronDriver(network.NetworkDriver):
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self._storage_network = conf.neutron.storage_network
        if not self._storage_network:
            raise model_errors.Invalid('[neutron] storage_network is not set')
        self._session = session.service(conf)
        options: dict[str, Any] = {}
        loading.adapter.process_conf_options(conf.neutron, options)
        self._neutron = client.Client(session=self._session, **options)

    @_failures()
    def find_network(self, chain_id: str) -> network.ChainNetwork | None:
        ports = [self._own_port(_name(role, chain_id)) for role in _ROLES]
        bound = [p for p in ports if p and _is_bound(p)]
        if len(bound) < len(_ROLES):
            return None
        ingress, egress, uplink = self._describe(bound)
        return network.ChainNetwork(
            ingress=ingress,
            egress=egress,
            uplink=uplink,
            hosts=frozenset(port['binding:host_id'] for port in bound),
        )

    @_failures()
    def create_network(
        self, chain_id: str, project_id: str, gateway_host: str
    ) -> None:
        gateway = {
            'device_owner': DEVICE_OWNER,
            'device_id': chain_id,
            'binding:host_id': gateway_host,
        }
        on_storage = gateway | {
            'network_id': self._find_storage_network(),
            'port_security_enabled': True,
            'security_groups': [self._make_security_group()],
        }
        ingress = self._make_port('ingress', chain_id, chain_id, on_storage)
        egress = self._make_port('egress', chain_id, chain_id, on_storage)
        network_id = self._make_network(chain_id, project_id)
        self._make_subnet(chain_id, network_id)
        as_router = gateway | {
            'network_id': network_id,
            'fixed_ips': [{'ip_address': _ROUTER}],
        }
        uplink = self._make_port('uplink', chain_id, chain_id, as_router)
        for port in ingress, egress, uplink:
            self._bind(port, gateway_host)

    @_failures()
    def delete_network(self, chain_id: str) -> None:
        for each in self._own('networks', _name('chain', chain_id)):
            self._delete_network(each['id'])
        for role in 'egress', 'ingress':
            self._delete_ports(self._own('ports', _name(role, chain_id)))

    @_failures()
    def find_port(self, chain_id: str, box_id: str) -> network.BoxPort | None:
        port = self._own_port(_name('box', box_id))
        if port is None:
            return None
        return network.BoxPort(
            port=self._describe([port])[0],
            interface=steering.uplink_interface(chain_id),
        )

    @_failures()
    def create_port(self, chain_id: str, box_id: str) -> None:
        uplink = self._own_port(_name('uplink', chain_id))
        if uplink is None:
            raise errors.NotFound(f'chain {chain_id} has no network')
        place = {'network_id': uplink['network_id']}
        self._make_port('box', box_id, chain_id, place)

    @_failures()
    def delete_port(self, chain_id: str, box_id: str) -> None:
        self._delete_ports(self._own('ports', _name('box', box_id)))

    # Finding

    def _list(self, kind: str, **filters: object) -> list[Resource]:
        return list(getattr(self._neutron, f'list_{kind}')(**filters)[kind])

    def _own(self, kind: str, name: str) -> list[Resource]:
        """List what has a name in StorM's project, the oldest first."""
        project_id = self._session.get_project_id()
        if not project_id:
            raise errors.Refused('[service_auth] names no project')
        found = self._list(kind, name=name, project_id=project_id)
        return sorted(found, key=lambda each: (each['created_at'], each['id']))

    def _own_port(self, name: str) -> Resource | None:
        return next(iter(self._own('ports', name)), None)

    def _find_storage_network(self) -> str:
        given = self._storage_network
        if uuidutils.is_uuid_like(given):
            found = self._list('networks', id=given)
            problem = 'there is no such network'
        else:
            found = self._own('networks', given)
            problem = (
                f"StorM's own project has {len(found)} networks of that "
                'name; give the ID'
            )
        if len(found) != 1:
            raise errors.Refused(
                f'[neutron] storage_network is {given}, but {problem}'
            )
        return str(found[0]['id'])

    def _describe(self, ports: list[Resource]) -> list[steering.Port]:
        network_ids = sorted({port['network_id'] for port in ports})
        networks = self._list('networks', id=network_ids)
        subnets = self._list('subnets', network_id=network_ids, ip_version=4)
        return [_place(port, networks, subnets) for port in ports]

    # Making

    def _make_security_group(self) -> str:
        """Return the group that all gateways share.

        It admits TCP both ways: the gateways' own firewalls know the ports,
        and a connection is picked up again when a switch has forgotten it.
        """
        if not (groups := self._own('security_groups', SECURITY_GROUP)):
            made = self._neutron.create_security_group(
                {'security_group': {'name': SECURITY_GROUP}}
            )['security_group']
            groups = self._own('security_groups', SECURITY_GROUP)
            if made['id'] != groups[0]['id']:
                with contextlib.suppress(neutron_errors.Conflict):
                    self._neutron.delete_security_group(made['id'])
        group = groups[0]
        for direction in 'ingress', 'egress':
            rule = {
                'security_group_id': group['id'],
                'direction': direction,
                'ethertype': 'IPv4',
                'protocol': 'tcp',
            }
            if not any(
                rule.items() <= found.items()
                for found in group['security_group_rules']
            ):
                self._neutron.create_security_group_rule(
                    {'security_group_rule': rule}
                )
        return str(group['id'])

    def _make_port(
        self, role: str, owner_id: str, chain_id: str, fields: Resource
    ) -> Resource:
        name = _name(role, owner_id)
        port = self._own_port(name)
        if port is None:
            mac = b'\x02' + hashlib.sha256(name.encode()).digest()[:5]
            port = self._neutron.create_port(
                {'port': {'name': name, 'mac_address': mac.hex(':'), **fields}}
            )['port']
        self._tag('ports', port, chain_id)
        return port

    def _make_network(self, chain_id: str, project_id: str) -> str:
        """Return the chain's network, having removed any rival."""
        name = _name('chain', chain_id)
        ingress = self._own_port(_name('ingress', chain_id))
        if ingress is None:
            raise errors.DriverError(f'{name} is being deleted')
        networks = {each['id']: each for each in self._own('networks', name)}
        chosen = networks.get(ingress['description'])
        if chosen is None:
            fields = {
                'name': name,
                'description': f'A chain of project {project_id}',
                # Boxes pass on packets whose addresses are not theirs.
                'port_security_enabled': False,
            }
            chosen = (
                next(iter(networks.values()), None)
                or self._neutron.create_network({'network': fields})['network']
            )
            # This fails if the port has changed since we read it. The next
            # try then finds the winner, or this network.
            self._neutron.update_port(
                ingress['id'],
                {'port': {'description': chosen['id']}},
                revision_number=ingress['revision_number'],
            )
        for rival in networks.keys() - {chosen['id']}:
            self._delete_network(rival)
        self._tag('networks', chosen, chain_id)
        return str(chosen['id'])

    def _make_subnet(self, chain_id: str, network_id: str) -> None:
        if not self._list('subnets', network_id=network_id):
            fields = {
                'name': _name('chain', chain_id),
                'network_id': network_id,
                'ip_version': 4,
                'cidr': str(steering.CHAIN_SUBNET),
                'gateway_ip': _ROUTER,
                'enable_dhcp': False,
            }
            self._neutron.create_subnet({'subnet': fields})

    def _tag(self, kind: str, resource: Resource, chain_id: str) -> None:
        """Label a resource for operators. Anyone can set a tag."""
        tag = _name('chain', chain_id)
        if tag not in resource['tags']:
            self._neutron.add_tag(kind, resource['id'], tag)

    def _bind(self, port: Resource, host: str) -> None:
        if not _is_bound(port) or port['binding:host_id'] != host:
            # Neutron tries again at each update.
            port = self._neutron.update_port(
                port['id'], {'port': {'binding:host_id': host}}
            )['port']
        if not _is_bound(port):
            raise errors.DriverError(
                f'Neutron cannot bind port {port["name"]} to {host}: '
                f'{self._why_unbound(host)}'
            )

    def _why_unbound(self, host: str) -> str:
        """Work out the reason, which Neutron gives only to its log."""
        agents = self._list('agents', host=host)
        if not agents:
            return 'it has no agent on a host of that name'
        if dead := [a['agent_type'] for a in agents if not a['alive']]:
            return f'its {" and ".join(sorted(dead))} there is down'
        return (
            "the host's agent does not carry that network; see its bridge "
            "mappings and tunnel types, and Neutron's log"
        )

    # Removing

    def _delete_network(self, network_id: str) -> None:
        # Ports that Neutron made for itself go with the network.
        self._delete_ports(
            [
                port
                for port in self._list('ports', network_id=network_id)
                if not port['device_owner'].startswith('network:')
            ]
        )
        # Not any 404: a proxy gives one when Neutron is away.
        with contextlib.suppress(neutron_errors.NetworkNotFoundClient):
            self._neutron.delete_network(network_id)

    def _delete_ports(self, ports: list[Resource]) -> None:
        for port in ports:
            with contextlib.suppress(neutron_errors.PortNotFoundClient):
                self._neutron.delete_port(port['id'])


def _name(role: str, owner_id: str) -> str:
    return f'storm-{role}-{owner_id}'


def _is_bound(port: Resource) -> bool:
    if 'binding:vif_type' not in port:
        raise errors.Refused(
            "Neutron hides port bindings from StorM's user, which needs the "
            'role admin'
        )
    return port['binding:vif_type'] not in _NOT_BOUND


def _place(
    port: Resource, networks: list[Resource], subnets: list[Resource]
) -> steering.Port:
    mtus = {each['id']: each['mtu'] for each in networks}
    addresses = {ip['subnet_id']: ip['ip_address'] for ip in port['fixed_ips']}
    for subnet in subnets:
        if subnet['id'] in addresses:
            return steering.Port(
                id=port['id'],
                mac=port['mac_address'],
                address=addresses[subnet['id']],
                prefix_length=ipaddress.IPv4Network(subnet['cidr']).prefixlen,
                router=subnet['gateway_ip'],
                mtu=mtus[port['network_id']],
            )
    raise errors.Refused(
        f'port {port["name"]} has no IPv4 address on network '
        f'{port["network_id"]}'
    )
