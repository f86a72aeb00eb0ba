"""Version discovery, the health check and the OpenAPI document."""

from storm.api.schemas import common
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field

GROUP = operation.Group('Discovery', 'These need no token.')

_VERSION = parts.named(
    'Version',
    parts.record(
        id=field(parts.STRING, 'The major version.'),
        status=field(parts.one_of(['CURRENT']), 'Whether to use it.'),
        min_version=field(parts.STRING, 'The oldest microversion.'),
        max_version=field(parts.STRING, 'The newest microversion.'),
        links=field(common.LINKS, 'Where it is.'),
    ),
)

LIST = Operation(
    GROUP,
    'listVersions',
    'List the versions of the API',
    answers=operation.ok(versions=parts.list_of(_VERSION)),
)
SHOW = Operation(
    GROUP,
    'showVersion',
    'Show the range of microversions',
    answers=operation.ok(version=_VERSION),
)
HEALTH = Operation(
    GROUP,
    'showHealth',
    "Check the API's health",
    'Answers `200` while the API can read its database, and `503` otherwise.',
    answers=operation.ok(
        status=field(parts.one_of(['ok']), 'The API can serve.')
    ),
)
PROBE = Operation(
    GROUP,
    'probeHealth',
    "Check the API's health, with no body",
    answers={200: None},
)
OPENAPI = Operation(
    GROUP,
    'showOpenAPI',
    'Get the OpenAPI document',
    'It describes all microversions, whichever is asked for.',
    answers={200: field({'type': 'object'}, 'A document of OpenAPI 3.1.')},
)
