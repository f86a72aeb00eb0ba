"""The lab's servers, and the command that runs each."""

from collections.abc import Iterator, Mapping
import dataclasses
import shlex
from urllib import parse

from cloudlab import layout

_NEUTRON = {
    # Else it would also want an ml2_conf.ini.
    'OS_NEUTRON_CONFIG_FILES': 'neutron.conf',
    # Its OVN driver must know their number, and cannot ask gunicorn.
    'ASGI_WORKERS': '1',
}


@dataclasses.dataclass(frozen=True)
class Service:
    name: str
    line: str
    host: layout.Host = layout.CONTROLLER
    #: It is ready when this URL answers, this port or socket accepts, or
    #: this ``queue:NAME`` has a consumer.
    ready: str | int | None = None
    environment: Mapping[str, str] = dataclasses.field(default_factory=dict)
    #: ``up`` does not start it.
    on_demand: bool = False
    #: A command that is run before each start.
    before: str | None = None

    @property
    def command(self) -> list[str]:
        return ['on-host', self.host.name, *shlex.split(self.line)]


def named(name: str, host: layout.Host) -> str:
    """The name of a service of which every host has one."""
    return name if host == layout.CONTROLLER else f'{name}-{host.name}'


def _wsgi(name: str, kind: str, module: str, **environment: str) -> Service:
    return _gunicorn(name, layout.ENDPOINTS[kind], module, **environment)


def _gunicorn(name: str, url: str, module: str, **environment: str) -> Service:
    address = parse.urlsplit(url).netloc
    return Service(
        name,
        f'gunicorn --config python:cloudlab.wsgi --bind {address} '
        f'{module}:application',
        ready=f'http://{address}/',
        environment=environment,
    )


def _infrastructure() -> Iterator[Service]:
    yield Service(
        'mariadb', 'mariadbd --defaults-file=/etc/mysql/lab.cnf', ready=3306
    )
    # The rabbitmq-server on the PATH changes user and drops the environment.
    yield Service(
        'rabbitmq',
        '/usr/lib/rabbitmq/bin/rabbitmq-server',
        ready=5672,
        environment={
            'RABBITMQ_NODENAME': 'rabbit@localhost',
            'RABBITMQ_MNESIA_BASE': f'{layout.DATA}/rabbitmq',
            'RABBITMQ_LOG_BASE': f'{layout.DATA}/rabbitmq',
            'RABBITMQ_LOGS': '-',
            # One scheduler, which does not spin while it waits for work.
            'RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS': (
                '+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none'
            ),
        },
    )
    yield Service('memcached', 'memcached --user=root', ready=11211)
    yield Service(
        'tgtd',
        'ip netns exec storage tgtd --foreground '
        f'--iscsi portal={layout.TARGET_ADDRESS}:3260',
        ready='/run/tgtd/socket.0',
    )


def _openstack() -> Iterator[Service]:
    yield _wsgi('keystone', 'identity', 'keystone.wsgi.api')
    yield _wsgi('placement', 'placement', 'placement.wsgi.api')
    yield _wsgi('glance', 'image', 'glance.wsgi.api')
    yield _wsgi('barbican', 'key-manager', 'barbican.wsgi.api')
    yield _wsgi('neutron-api', 'network', 'neutron.wsgi.api', **_NEUTRON)
    yield _wsgi('nova-api', 'compute', 'nova.wsgi.osapi_compute')
    yield _wsgi('cinder-api', 'block-storage', 'cinder.wsgi.api')
    for name in 'nova-conductor', 'nova-scheduler', 'cinder-scheduler':
        yield Service(name, name)
    for name in 'volume', 'backup':
        yield Service(
            f'cinder-{name}', f'python -m cloudlab.standins.cinder_{name}'
        )


def _extras() -> Iterator[Service]:
    for project, service in (
        ('heat', _wsgi('heat-api', 'orchestration', 'heat.wsgi.api')),
        ('heat', Service('heat-engine', 'heat-engine', ready='queue:engine')),
        (
            'horizon',
            _gunicorn('horizon', layout.HORIZON, 'cloudlab.horizon_wsgi'),
        ),
    ):
        yield dataclasses.replace(
            service,
            on_demand=True,
            before=f'python -m cloudlab.extras {project}',
        )


def _storm() -> Iterator[Service]:
    url = layout.ENDPOINTS['storage-middlebox']
    yield Service('storm-api', 'storm-api', ready=f'{url}/')
    for name in 'conductor-1', 'conductor-2':
        yield Service(
            f'storm-{name}',
            'storm-conductor --config-file /etc/storm/storm.conf '
            f'--config-file /etc/storm/{name}.conf',
        )
    yield Service('storm-steering-agent', 'storm-steering-agent')


def _ovsdb(name: str, database: str, socket: str, listen: str) -> Service:
    return Service(
        name,
        f'ovsdb-server {layout.DATA}/{database} --unixctl={socket}.ctl '
        f'--remote=punix:{socket} --remote=ptcp:{listen}',
        ready=socket,
    )


def _compute_host(host: layout.Host, network: str) -> Iterator[Service]:
    for service in (
        _ovsdb(
            'ovsdb',
            f'{host.name}/switch.db',
            '/run/openvswitch/db.sock',
            '6640:127.0.0.1',
        ),
        Service('ovs-vswitchd', 'ovs-vswitchd --pidfile --disable-system'),
        Service('raise-taps', 'raise-taps'),
        Service('virtlogd', 'virtlogd', ready='/run/libvirt/virtlogd-sock'),
        Service('libvirtd', 'libvirtd --listen', ready=16509),
        Service('nova-compute', 'python -m cloudlab.standins.nova_compute'),
        Service('neutron-agent', 'neutron-openvswitch-agent')
        if network == 'ovs'
        else Service('ovn-controller', 'ovn-controller --pidfile'),
    ):
        yield dataclasses.replace(
            service, name=named(service.name, host), host=host
        )


def _network_servers(network: str) -> Iterator[Service]:
    if network == 'ovs':
        yield Service(
            'neutron-rpc', 'neutron-rpc-server', environment=_NEUTRON
        )
        return
    for name, port in ('nb', 6641), ('sb', 6642):
        yield _ovsdb(
            f'ovn-{name}',
            f'ovn-{name}.db',
            f'/run/ovn/ovn{name}_db.sock',
            f'{port}:{layout.CONTROLLER.address}',
        )
    yield Service('ovn-northd', 'ovn-northd --pidfile')


def catalogue(network: str) -> dict[str, Service]:
    """The services of a lab whose mechanism driver is *network*."""
    found = [*_infrastructure(), *_openstack(), *_network_servers(network)]
    for host in layout.HOSTS:
        found += _compute_host(host, network)
    found += [*_storm(), *_extras()]
    return {service.name: service for service in found}
