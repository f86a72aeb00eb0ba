"""The steps from two bare hosts to a working cloud, and their order.

Each may be repeated. Steps that do not need each other run at once.
"""

from collections.abc import Callable, Iterable
from concurrent import futures
import time

from cloudlab import clients
from cloudlab import config
from cloudlab import control
from cloudlab import databases
from cloudlab import identity
from cloudlab import layout
from cloudlab import networks
from cloudlab import resources
from cloudlab import services
from cloudlab import state
from cloudlab import switches
import harness

_STORM = (
    'storm-api',
    'storm-conductor-1',
    'storm-conductor-2',
    'storm-steering-agent',
)


class _Steps:
    def __init__(self, pool: futures.Executor) -> None:
        self._pool = pool
        self._started = time.monotonic()
        self._steps: dict[str, futures.Future[None]] = {}

    def add(
        self, name: str, action: Callable[[], object], after: str = ''
    ) -> None:
        needed = [self._steps[other] for other in after.split()]

        def run() -> None:
            for step in needed:
                step.result()
            action()
            seconds = time.monotonic() - self._started
            print(f'{seconds:4.0f} s  {name}\n', end='', flush=True)

        self._steps[name] = self._pool.submit(run)

    def finish(self) -> None:
        for step in self._steps.values():
            step.result()


def _everywhere(name: str) -> list[str]:
    return [services.named(name, host) for host in layout.HOSTS]


def _wait_for(
    condition: Callable[[], bool], what: str, needs: Iterable[str]
) -> None:
    def holds() -> bool:
        control.require(*needs)
        time.sleep(0.5)  # Asking costs the services time that they need.
        return condition()

    harness.wait_for(holds, what, layout.PATIENCE)


def _start_switches() -> None:
    for host in layout.HOSTS:
        switches.start(host)


def _start_neutron() -> None:
    if state.network() == 'ovs':
        control.start('neutron-api', 'neutron-rpc')
        control.start(*_everywhere('neutron-agent'))
    else:
        switches.start_ovn()
        control.start('neutron-api', *_everywhere('ovn-controller'))
    networks.populate()


def _start_nova() -> None:
    computes = _everywhere('nova-compute')
    control.start(*_everywhere('virtlogd'), *_everywhere('libvirtd'))
    control.start('nova-conductor', 'nova-scheduler', 'nova-api')
    control.start(*computes)
    resources.create_flavors()
    placement = clients.connect().placement
    _wait_for(
        lambda: (
            len(list(placement.resource_providers(resources='VCPU:1')))
            == len(computes)
        ),
        'the compute hosts',
        [*computes, 'nova-conductor'],
    )
    state.once(
        'cell',
        lambda: harness.run(
            'nova-manage', 'cell_v2', 'discover_hosts', timeout=layout.PATIENCE
        ),
    )


def _start_cinder() -> None:
    control.start('cinder-scheduler', 'cinder-api')
    resources.create_volume_types()


def _start_back_ends() -> None:
    names = ['cinder-volume', 'cinder-backup']
    control.start('tgtd')
    control.start(*names)
    cinder = clients.connect().block_storage
    _wait_for(
        lambda: (
            len(list(cinder.backend_pools()))
            == len(layout.WRAPPED_BACKENDS) + 1
            and any(cinder.services(binary='cinder-backup'))
        ),
        "Cinder's back ends",
        names,
    )


def _replace_network(network: str) -> None:
    """Stop Neutron, and discard all that it has."""
    cloud = clients.connect()
    if any(cloud.compute.servers(all_projects=True)):
        raise control.ServiceError(
            'the lab has servers, which would lose their ports; '
            'delete them and all chains, or take the lab down'
        )
    leaving = control.catalogue().keys() - services.catalogue(network).keys()
    control.kill('neutron-api', *leaving, *_STORM)
    for host in layout.HOSTS:
        switches.clear(host)
    for database in layout.DATA.glob('ovn-*.db'):
        database.unlink()
    databases.discard('neutron')


def up(network: str | None) -> None:
    """Start what is not running. *network* is the mechanism driver."""
    if network and network != state.network():
        if state.is_done('neutron-schema'):
            _replace_network(network)
        state.set_network(network)
    config.write_all()
    with futures.ThreadPoolExecutor(max_workers=32) as pool:
        steps = _Steps(pool)

        def schema(project: str, after: str = 'mariadb') -> None:
            steps.add(
                f'{project}-schema', lambda: databases.prepare(project), after
            )

        def server(name: str, after: str = '') -> None:
            steps.add(name, lambda: control.start(name), after)

        steps.add('mariadb', databases.start)
        steps.add('switches', _start_switches)
        server('rabbitmq')
        server('memcached')
        for project in 'neutron', 'keystone', 'nova':
            schema(project)
        # These can wait, and would take processors from those that cannot.
        for project in 'placement', 'cinder', 'glance', 'barbican', 'storm':
            schema(project, 'keystone-schema')
        server('keystone', 'keystone-schema memcached')
        steps.add('catalog', identity.populate, 'keystone')
        for name in 'placement', 'glance', 'barbican':
            server(name, f'{name}-schema catalog')
        steps.add(
            'neutron',
            _start_neutron,
            'neutron-schema catalog rabbitmq switches',
        )
        steps.add('nova', _start_nova, 'nova-schema placement rabbitmq')
        steps.add('cinder', _start_cinder, 'cinder-schema catalog rabbitmq')
        steps.add('back-ends', _start_back_ends, 'cinder neutron')
        steps.add(
            'storm', lambda: control.start(*_STORM), 'storm-schema neutron'
        )
        steps.finish()
