"""The images in Glance that boxes boot: StorM's own, and tenants'.

StorM's user boots them all, and may read every project's images and volumes.
So a tenant's image is looked up with the tenant's token, and must not name
anything else for Nova to fetch.
"""

from collections.abc import Iterator
import contextlib
import time
from typing import Any

from keystoneauth1.session import Session
from openstack import exceptions as sdk_errors
from oslo_config import cfg
from oslo_utils import uuidutils

from storm.drivers import errors
from storm.drivers.caller import Caller
from storm.drivers.openstack import sdk
from storm.drivers.openstack import session

#: Properties that lead Nova to other images, volumes, snapshots or secrets.
REFERENCES = (
    'base_image_ref',
    'block_device_mapping',
    'cinder_encryption_key_id',
    'hw_ephemeral_encryption_secret_uuid',
    'img_block_device_mapping',
    'img_mappings',
    'kernel_id',
    'mappings',
    'ramdisk_id',
)
#: Glance tells the time of a change to the second.
CLOCK_TICK = 1.0

Image = dict[str, Any]


class Images:
    def __init__(self, conf: cfg.ConfigOpts, own: Session) -> None:
        self._conf = conf
        self._session = own
        self._cloud = sdk.connect(conf, own)

    @sdk.failures('Glance')
    def newest_own(self) -> str:
        tag = self._conf.nova.image_tag
        owners = self._conf.nova.image_owners
        images = [
            image
            for owner in owners or [self._session.get_project_id()]
            for image in self._cloud.image.images(
                tag=tag, owner=owner, status='active', visibility='all'
            )
        ]
        if not images:
            raise errors.Refused(
                f'Glance has no active image with the tag {tag!r} that '
                'belongs to a project in [nova] image_owners'
            )
        return str(max(images, key=lambda i: (i.created_at, i.id)).id)

    @sdk.failures('Glance')
    def find(self, project_id: str, name_or_id: str, caller: Caller) -> str:
        tenant = session.on_behalf(self._session, caller)
        glance = sdk.connect(self._conf, tenant).image
        if uuidutils.is_uuid_like(name_or_id) and _get(glance, name_or_id):
            image_id = name_or_id
        else:
            image_id = _named(glance, project_id, name_or_id)
        return str(self._bootable(image_id)['id'])

    @contextlib.contextmanager
    def unchanged(self, image_id: str) -> Iterator[None]:
        """Check a tenant's image before and after Nova reads its properties.

        Its owner can edit them at any moment, and edit them back.
        """
        before = self._bootable(image_id)
        time.sleep(CLOCK_TICK)
        yield
        if self._bootable(image_id)['updated_at'] != before['updated_at']:
            raise errors.DriverError(
                f'image {image_id} changed while the box was being created'
            )

    @sdk.failures('Glance')
    def _bootable(self, image_id: str) -> Image:
        image = _get(self._cloud.image, image_id)
        if image is None:
            raise errors.Refused(
                f"image {image_id} is gone, or hidden from StorM's user"
            )
        if image['status'] != 'active':
            raise errors.Refused(
                f'image {image_id} is {image["status"]}, not active'
            )
        if found := [name for name in REFERENCES if image.get(name)]:
            raise errors.Refused(
                f"a middle-box's image must stand alone, but {image_id} has "
                f'{" and ".join(found)}; remove that with "openstack image '
                'unset --property"'
            )
        return image


def _get(glance: Any, image_id: str) -> Image | None:
    reply = glance.get(f'/images/{image_id}')
    if reply.status_code in (403, 404):
        return None
    sdk_errors.raise_from_response(reply)
    return dict(reply.json())


def _named(glance: Any, project_id: str, name: str) -> str:
    """Find the project's own image of a name, or else a public one.

    The box will be given keys, and anybody can share an image of any name.
    """
    for where in {'owner': project_id}, {'visibility': 'public'}:
        found = [
            i for i in glance.images(name=name, **where) if i.name == name
        ]
        if len(found) > 1:
            raise errors.Refused(
                f'{len(found)} images are named {name!r}; give the ID'
            )
        if found:
            return str(found[0].id)
    raise errors.NotFound(
        f'there is no image {name!r}; give the ID of one that another project '
        'shares'
    )
