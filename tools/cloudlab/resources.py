"""What Nova, Cinder and Glance offer: flavors, volume types and images."""

from cloudlab import clients
from cloudlab import config
from cloudlab import layout
from cloudsetup import identity
from cloudsetup import resources


def create_flavors() -> None:
    cloud = identity.connect(layout.SITE)
    resources.prepare_nova(cloud, layout.SITE, ram=384, vcpus=1)
    resources.create_flavor(cloud.compute, 'tiny', ram=192, vcpus=1)


def create_volume_types() -> None:
    cloud = identity.connect(layout.SITE)
    cinder, backend = cloud.block_storage, layout.WRAPPED_BACKENDS[0]
    resources.prepare_cinder(cloud, layout.SITE, backend, 'copy')
    small, tiny = ({'lab:mib_per_gib': size} for size in ('64', '24'))
    for size, specs in ('small', small), ('tiny', tiny):
        resources.create_chainable_type(
            cinder, f'chainable-{size}', backend, f'copy-{size}', **specs
        )
    for name, specs in {
        'plain': {'volume_backend_name': backend},
        'plain-small': {'volume_backend_name': backend} | small,
        'elsewhere': {'volume_backend_name': 'unwrapped'},
    }.items():
        resources.create_type(cinder, name, specs)


def upload_guest() -> None:
    disk = layout.IMAGES / 'guest' / 'disk.img'
    glance = clients.connect().image
    config.write_tempest(
        resources.upload(glance, 'tiny', disk, disk_format='raw')
    )


def upload_box() -> None:
    image = layout.IMAGES / 'box' / 'image'
    resources.prepare_glance(identity.connect(layout.SITE), layout.SITE, image)
