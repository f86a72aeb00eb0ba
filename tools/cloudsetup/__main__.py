"""The steps that the DevStack plugin takes, each for one of its phases.

The environment describes the site, so that no password is on a command line.
``OS_CLOUD`` names the cloud's administrator.
"""

import argparse
import os
import pathlib
import sys

from keystoneauth1 import exceptions as keystone_errors
import openstack

from cloudsetup import identity
from cloudsetup import network
from cloudsetup import resources
from cloudsetup import settings
from cloudsetup.site import SetupError
from cloudsetup.site import Site


def _cable(site: Site, arguments: argparse.Namespace) -> network.Cable:
    return network.Cable(
        arguments.interface,
        site.storage_address,
        site.host,
        ('sudo',),
        site.bridge,
    )


def _configure(site: Site, arguments: argparse.Namespace) -> None:
    identity.register(openstack.connect().identity, site)
    # Cinder may export a volume here before Neutron has started.
    _cable(site, arguments).lay()
    targets = str(site.storage_address.ip)
    settings.storm(site, arguments.storm, arguments.bind_host)
    settings.cinder(site, arguments.cinder, arguments.backends, targets)
    if arguments.heat:
        settings.heat(arguments.heat)
    if arguments.horizon:
        settings.horizon(arguments.horizon)


def _populate(site: Site, arguments: argparse.Namespace) -> None:
    cloud, neutron = identity.connect(site), openstack.connect().network
    resources.prepare_neutron(cloud)
    storage = network.create_storage(cloud.network, site)
    port = _cable(site, arguments).plug(neutron, storage)
    resources.prepare_nova(cloud, site, arguments.ram, arguments.vcpus)
    resources.prepare_cinder(
        cloud, site, arguments.backend, arguments.copy_type
    )
    resources.prepare_glance(cloud, site, arguments.image)
    network.wait_active(neutron, port)


def _tempest(site: Site, arguments: argparse.Namespace) -> None:
    settings.tempest(arguments.config, site.volume_type, arguments.plain_type)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog='cloudsetup', description=__doc__)
    steps = parser.add_subparsers(required=True)

    step = steps.add_parser('configure', help='needs only Keystone running')
    step.set_defaults(run=_configure)
    step.add_argument('--interface', required=True)
    step.add_argument('--bind-host', required=True)
    step.add_argument('--backends', nargs='+', required=True)
    for project in 'storm', 'cinder':
        step.add_argument(f'--{project}', type=pathlib.Path, required=True)
    for project in 'heat', 'horizon':
        step.add_argument(f'--{project}', type=pathlib.Path)

    step = steps.add_parser('populate', help="needs the cloud's APIs")
    step.set_defaults(run=_populate)
    step.add_argument('--interface', required=True)
    step.add_argument('--ram', type=int, required=True)
    step.add_argument('--vcpus', type=int, required=True)
    step.add_argument('--backend', required=True)
    step.add_argument('--copy-type', required=True)
    step.add_argument('--image', type=pathlib.Path, required=True)

    step = steps.add_parser('tempest', help="enables StorM's tests")
    step.set_defaults(run=_tempest)
    step.add_argument('--config', type=pathlib.Path, required=True)
    step.add_argument('--plain-type', required=True)
    return parser.parse_args()


def main() -> None:
    arguments = _parse()
    arguments.run(Site.from_environment(os.environ), arguments)


try:
    main()
except (
    SetupError,
    OSError,
    keystone_errors.ClientException,
    openstack.exceptions.SDKException,
) as error:
    sys.exit(f'cloudsetup: {error}')
