"""Service types."""

from storm.api.schemas import common
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field
from storm.model import errors

GROUP = operation.Group(
    'Service types',
    "StorM's own types and, from 1.2, the plugins that a project registers.",
)

_OPTION = parts.named(
    'Option',
    parts.record(
        name=field(parts.STRING, "Its key in a service's `options`."),
        description=field(parts.STRING, 'What it does.'),
        expected=field(parts.STRING, 'Completes "must be ...".'),
        repeatable=field(parts.FLAG, 'Whether it takes several values.'),
        required=field(parts.FLAG, 'Whether it must be given.', '1.2'),
        default=field(parts.STRING, 'Its value if not.', '1.2', null=True),
        choices=field(
            parts.list_of(parts.STRING),
            'The values that it takes, if they are few.',
            '1.2',
            null=True,
        ),
        pattern=field(
            {'type': 'string', 'format': 'regex'},
            'Without `choices`, what each value must match. It is anchored, '
            'and valid in ECMA-262 and in Python. The server checks more, '
            'such as the syntax of rules: a dry run tells.',
            '1.5',
            null=True,
        ),
        adjustable=field(
            parts.FLAG,
            'Whether it can change while the chain has volumes.',
            '1.5',
        ),
    ),
)
SERVICE_TYPE = parts.named(
    'ServiceType',
    parts.record(
        name=field(parts.STRING, 'What a chain calls it.'),
        description=field(
            parts.STRING, "The registration's, or else the plugin's own."
        ),
        options=field(
            parts.list_of(_OPTION),
            'From 1.5 the last is `box`, which every service takes.',
        ),
        available=field(parts.FLAG, 'Whether a chain can have it.'),
        formats=field(
            parts.FLAG, 'It keeps a format of its own on the volume.'
        ),
        needs_key=field(parts.FLAG, 'StorM keeps a passphrase for it.'),
        transforms=field(
            parts.FLAG, 'It stores other bytes than it is given.', '1.2'
        ),
        passive=field(parts.FLAG, 'It can run in passive mode.', '1.2'),
        plugin=field(
            parts.STRING,
            'The absolute path of its shared object. Null for a built-in '
            'type, as are `project_id` and `created_at`.',
            '1.2',
            null=True,
        ),
        image=field(
            parts.STRING, 'The id of the image that has it.', '1.2', null=True
        ),
        project_id=field(parts.STRING, 'Its owner.', '1.2', null=True),
        created_at=field(
            parts.TIME, 'When it was registered.', '1.2', null=True
        ),
        provisioning_status=field(
            common.STATUS,
            'It is `ACTIVE` once its plugin has declared itself.',
            '1.2',
        ),
        status_reason=field(
            parts.STRING, 'What went wrong or is awaited.', '1.2', null=True
        ),
    ),
)

LIST = Operation(
    GROUP,
    'listServiceTypes',
    'List service types',
    'This list has no pages.',
    query=parts.form(all_projects={**common.ALL_PROJECTS, 'x-since': '1.2'}),
    answers=common.page('service_types', SERVICE_TYPE),
)
CREATE = Operation(
    GROUP,
    'createServiceType',
    'Register a plugin',
    'The type is `CREATING` while StorM boots the image and asks the plugin '
    'for its declaration. That box is listed meanwhile, in a chain that is '
    'not. An `ACTIVE` type never changes: register a new one for a new '
    'declaration.',
    body=parts.body(
        'service_type',
        'name',
        'plugin',
        name=field(
            parts.text(
                '1 to 64 letters, digits, dots, dashes and underscores, of '
                'which the first is a letter or digit',
                '[A-Za-z0-9][A-Za-z0-9_.-]*',
                64,
            ),
            'Not that of a built-in type.',
        ),
        plugin=field(
            parts.text(
                'an absolute path of at most 255 printable characters',
                f'/{parts.PRINTABLE}+',
            ),
            'The shared object, in the image.',
        ),
        image=field(
            parts.NAME,
            "A name or an id, found with the caller's token. The default is "
            "StorM's own image.",
            null=True,
        ),
        description=field(parts.LABEL, "In place of the plugin's own."),
    ),
    answers=operation.accepted(service_type=SERVICE_TYPE),
    refusals=(
        *operation.DRIVER_REFUSALS,
        errors.Duplicate,
        errors.LimitReached,
    ),
)
SHOW = Operation(
    GROUP,
    'showServiceType',
    'Show a service type',
    answers=operation.ok(service_type=SERVICE_TYPE),
)
DELETE = Operation(
    GROUP,
    'deleteServiceType',
    "Delete one of the project's types",
    'Refused while a chain has the type, or still runs it.',
    answers=operation.NO_CONTENT,
    refusals=(errors.TypeInUse,),
)
