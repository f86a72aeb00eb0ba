"""The ``[nova]`` section, and ``[glance]`` for the image that it names."""

from keystoneauth1 import loading
from oslo_config import cfg

GROUP = cfg.OptGroup('nova', title='The Compute service')
GLANCE_GROUP = cfg.OptGroup('glance', title='The Image service')

OPTS: list[cfg.Opt] = [
    cfg.StrOpt(
        'flavor',
        default='storm-middlebox',
        help='The name or ID of the flavor of new middle-boxes.',
    ),
    cfg.StrOpt(
        'image_tag',
        default='storm-middlebox',
        help='A new middle-box boots the newest active image that has this '
        'tag and belongs to one of image_owners.',
    ),
    cfg.ListOpt(
        'image_owners',
        default=[],
        help='The IDs of the projects whose images may be booted. A box is '
        "given tenants' keys, and any project can tag and share an image. "
        "By default only StorM's own project is trusted.",
    ),
    cfg.StrOpt(
        'availability_zone',
        help='Where new middle-boxes run. By default Nova chooses.',
    ),
    *loading.get_adapter_conf_options(include_deprecated=False),
]
GLANCE_OPTS = loading.get_adapter_conf_options(include_deprecated=False)

_INTERFACES = ['internal', 'public']
cfg.set_defaults(OPTS, service_type='compute', valid_interfaces=_INTERFACES)
cfg.set_defaults(
    GLANCE_OPTS, service_type='image', valid_interfaces=_INTERFACES
)


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTS), (GLANCE_GROUP, GLANCE_OPTS)]
