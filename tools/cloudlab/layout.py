"""Where things are inside the lab: directories, hosts and addresses."""

import dataclasses
import pathlib

from cloudsetup.site import Site

SOURCES = pathlib.Path(__file__).parent
ROOT = pathlib.Path('/run/lab')
LOGS = ROOT / 'log'
DATA = ROOT / 'data'
IMAGES = DATA / 'images'
PIDS = DATA / 'pids'
#: The files ``volume-ID`` and ``snapshot-ID`` of every back end.
VOLUMES = DATA / 'volumes'
#: Only copies and witnesses go to the second and third.
WRAPPED_BACKENDS = ('wrapped', 'wrapped-2', 'wrapped-3')

#: Every user's. Nothing outside the lab has a route to it.
PASSWORD = 'lab'

#: Seconds that any one step may take, on a slow and busy machine.
PATIENCE = 600


@dataclasses.dataclass(frozen=True)
class Host:
    name: str
    #: On the management network.
    address: str
    storage_address: str

    @property
    def root(self) -> pathlib.Path:
        """The root directory, as processes on this host see it."""
        pid = (PIDS / self.name).read_text().strip()
        return pathlib.Path('/proc', pid, 'root')


#: It is also the gateway host, and a compute host.
CONTROLLER = Host('host1', '10.76.0.1', '10.77.0.2')
HOSTS = (CONTROLLER, Host('host2', '10.76.0.2', '10.77.0.4'))

STORAGE_CIDR = '10.77.0.0/24'
TARGET_ADDRESS = '10.77.0.3'
GUESTS_CIDR = '10.78.0.0/24'
#: The controller's own, from which tests reach guests.
GUESTS_ADDRESS = '10.78.0.2'
SHELL_PORT = 2323

#: The APIs, by their type in the catalog.
ENDPOINTS = {
    kind: f'http://{CONTROLLER.address}:{rest}'
    for kind, rest in {
        'identity': '5000/v3',
        'placement': '8778',
        'image': '9292',
        'key-manager': '9311',
        'network': '9696',
        'compute': '8774/v2.1',
        'block-storage': '8776/v3',
        'orchestration': '8004/v1/%(project_id)s',
        'storage-middlebox': '9797',
    }.items()
}
HORIZON = f'http://{CONTROLLER.address}:8080'

SITE = Site(
    auth_url=ENDPOINTS['identity'],
    region='RegionOne',
    password=PASSWORD,
    endpoint=ENDPOINTS['storage-middlebox'],
    host=CONTROLLER.name,
    state_dir=f'{DATA}/storm',
    storage_cidr=STORAGE_CIDR,
)
