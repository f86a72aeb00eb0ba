"""The ``[api]`` section."""

from oslo_config import cfg
from oslo_config import types

GROUP = cfg.OptGroup('api', title='The REST API')

BODY_CEILING = 16 * 1024 * 1024

OPTS: list[cfg.Opt] = [
    cfg.HostAddressOpt(
        'bind_host',
        default='127.0.0.1',
        help='The address on which storm-api listens.',
    ),
    cfg.PortOpt(
        'bind_port',
        default=9797,
        help='The port on which storm-api listens.',
    ),
    cfg.StrOpt(
        'tls_cert_file',
        help='A PEM file with the certificate of storm-api and its chain. '
        'When it is set, storm-api speaks only HTTPS.',
    ),
    cfg.StrOpt(
        'tls_key_file',
        help="A PEM file with the certificate's private key, unless that is "
        'in the same file.',
    ),
    cfg.IntOpt(
        'threads',
        default=32,
        min=1,
        help='The most requests that storm-api works on at once.',
    ),
    cfg.Opt(
        'public_url',
        type=types.URI(schemes=['http', 'https']),
        help='The URL at which clients reach the API, for the links in its '
        'answers. By default it is taken from each request.',
    ),
    cfg.BoolOpt(
        'allow_passthrough',
        default=False,
        help='Whether tenants may make forward and passive chains. In those '
        "a compute host logs in with the storage's own CHAP secret.",
    ),
    cfg.IntOpt(
        'max_limit',
        default=1000,
        min=1,
        help='The most items on one page of a list.',
    ),
    cfg.IntOpt(
        'max_body_size',
        default=1024 * 1024,
        min=1024,
        max=BODY_CEILING,
        help='The largest request body, in bytes.',
    ),
]


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTS)]
