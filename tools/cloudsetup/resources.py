"""What StorM needs of Nova, Cinder and Glance, and its project's quotas.

*cloud* is a connection as StorM's own user.
"""

from collections.abc import Mapping
import hashlib
import pathlib
from typing import Any

from cloudsetup.site import Site


def _unlimited(*names: str) -> dict[str, int]:
    return dict.fromkeys(names, -1)


def prepare_neutron(cloud: Any) -> None:
    cloud.network.update_quota(
        cloud.current_project_id, **_unlimited('networks', 'subnets', 'ports')
    )


def prepare_nova(cloud: Any, site: Site, ram: int, vcpus: int) -> None:
    """*ram* is a middle-box's, in MiB."""
    create_flavor(cloud.compute, site.middlebox, ram, vcpus)
    cloud.compute.update_quota_set(
        cloud.current_project_id, **_unlimited('instances', 'cores', 'ram')
    )


def prepare_cinder(
    cloud: Any, site: Site, backend: str, copy_type: str
) -> None:
    create_chainable_type(
        cloud.block_storage, site.volume_type, backend, copy_type
    )
    cloud.block_storage.update_quota_set(
        cloud.current_project_id,
        **_unlimited('volumes', 'snapshots', 'gigabytes'),
    )


def prepare_glance(cloud: Any, site: Site, image: pathlib.Path) -> None:
    """The image is public, so that tenants can add their plugins to it."""
    upload(
        cloud.image,
        site.middlebox,
        image,
        disk_format='qcow2',
        tags=['storm-middlebox'],
        hw_firmware_type='bios',
        # Its kernel cannot see the SATA CD drive of the machine type q35.
        hw_scsi_model='virtio-scsi',
        hw_cdrom_bus='scsi',
    )


def create_flavor(nova: Any, name: str, ram: int, vcpus: int) -> None:
    if name not in {flavor.name for flavor in nova.flavors()}:
        nova.create_flavor(id=name, name=name, ram=ram, disk=1, vcpus=vcpus)


def create_type(cinder: Any, name: str, specs: Mapping[str, str]) -> None:
    if name not in {kind.name for kind in cinder.types()}:
        cinder.create_type(name=name, extra_specs=specs)


def create_chainable_type(
    cinder: Any, name: str, backend: str, copy_type: str, **more: str
) -> None:
    """Make a type on *backend*, whose copies may go to any wrapped one."""
    specs = {'storm_splice': '<is> True'} | more
    create_type(cinder, copy_type, specs)
    create_type(
        cinder,
        name,
        specs | {'volume_backend_name': backend, 'storm:copy_type': copy_type},
    )


def upload(
    glance: Any, name: str, path: pathlib.Path, **attributes: Any
) -> str:
    """Upload a file unless the project has it, and return the image's id.

    An older image of that name is hidden, since servers may still use it.
    """
    wanted = {
        'name': name,
        'container_format': 'bare',
        'visibility': 'public',
    } | attributes
    with path.open('rb') as content:
        digest = hashlib.file_digest(content, 'sha512').hexdigest()
    older = glance.get(
        '/images',
        params={'name': name, 'owner': glance.get_project_id()},
        raise_exc=True,
    ).json()['images']
    for image in older:
        if image == image | wanted | {'os_hash_value': digest}:
            return str(image['id'])
    created = glance.post('/images', json=wanted, raise_exc=True).json()
    with path.open('rb') as content:
        glance.put(
            f'/images/{created["id"]}/file',
            data=content,
            headers={'Content-Type': 'application/octet-stream'},
            raise_exc=True,
        )
    for image in older:
        glance.update_image(image['id'], name=f'{name}-old', is_hidden=True)
    return str(created['id'])
