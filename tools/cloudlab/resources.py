"""What Nova, Cinder and Glance offer: flavors, volume types and images."""

import hashlib
import pathlib
from typing import Any

from cloudlab import clients
from cloudlab import config
from cloudlab import layout

#: MiB of memory and GiB of disk.
_FLAVORS = {'tiny': (192, 1), 'storm-middlebox': (384, 1)}

_WRAPPED = {'volume_backend_name': 'wrapped'}
_ANY_WRAPPED = {'storm_splice': '<is> True'}
_CHAINABLE = _WRAPPED | _ANY_WRAPPED
_SMALL = {'lab:mib_per_gib': '64'}
_TINY = {'lab:mib_per_gib': '24'}
_VOLUME_TYPES = {
    'plain': _WRAPPED,
    'plain-small': _WRAPPED | _SMALL,
    'chainable': _CHAINABLE | {'storm:copy_type': 'copy'},
    'chainable-small': _CHAINABLE | _SMALL | {'storm:copy_type': 'copy-small'},
    'chainable-tiny': _CHAINABLE | _TINY | {'storm:copy_type': 'copy-tiny'},
    'copy': _ANY_WRAPPED,
    'copy-small': _ANY_WRAPPED | _SMALL,
    'copy-tiny': _ANY_WRAPPED | _TINY,
    'elsewhere': {'volume_backend_name': 'unwrapped'},
}


def create_flavors() -> None:
    nova = clients.connect().compute
    known = {flavor.name for flavor in nova.flavors()}
    for name in _FLAVORS.keys() - known:
        ram, disk = _FLAVORS[name]
        nova.create_flavor(id=name, name=name, ram=ram, disk=disk, vcpus=1)


def create_volume_types() -> None:
    cinder = clients.connect().block_storage
    known = {kind.name for kind in cinder.types()}
    for name in _VOLUME_TYPES.keys() - known:
        cinder.create_type(name=name, extra_specs=_VOLUME_TYPES[name])


def _upload(
    name: str, path: pathlib.Path, cloud: str = 'admin', **attributes: Any
) -> str:
    """Upload a file unless Glance has it, and return the image's id.

    An older image of that name is hidden, since servers may still use it.
    """
    glance = clients.connect(cloud).image
    wanted = {
        'name': name,
        'disk_format': 'raw',
        'container_format': 'bare',
        'visibility': 'public',
    } | attributes
    with path.open('rb') as content:
        digest = hashlib.file_digest(content, 'sha512').hexdigest()
    older = glance.get('/images', params={'name': name}).json()['images']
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


def upload_guest() -> None:
    disk = layout.IMAGES / 'guest' / 'disk.img'
    config.write('tempest/tempest.conf', image=_upload('tiny', disk))


def upload_box() -> None:
    _upload(
        'storm-middlebox',
        layout.IMAGES / 'box' / 'image',
        cloud='storm',
        disk_format='qcow2',
        tags=['storm-middlebox'],
    )
