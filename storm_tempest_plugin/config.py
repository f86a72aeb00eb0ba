"""The plugin's options in tempest.conf."""

from oslo_config import cfg

AVAILABLE = [
    cfg.BoolOpt('storm', default=True, help='Whether the cloud has StorM.'),
]

STORM = [
    cfg.StrOpt(
        'catalog_type',
        default='storage-middlebox',
        help="StorM's service type in the catalog.",
    ),
    cfg.StrOpt(
        'endpoint_type',
        default='public',
        choices=['public', 'internal', 'admin'],
        help='Which of its endpoints, and of those of Barbican, to use.',
    ),
    cfg.StrOpt('region', help='The region, if not that of [identity].'),
    cfg.IntOpt(
        'build_interval',
        default=1,
        min=1,
        help='Seconds between two looks at something that is awaited.',
    ),
    cfg.IntOpt(
        'build_timeout',
        default=900,
        min=1,
        help='Seconds to wait for a chain to boot, or a volume to be copied.',
    ),
    cfg.StrOpt(
        'volume_type',
        default='chainable',
        help='A public volume type that is chainable.',
    ),
    cfg.StrOpt(
        'plain_volume_type',
        help='A public volume type that is not chainable, on an iSCSI back '
        "end. By default, Cinder's default type.",
    ),
]
