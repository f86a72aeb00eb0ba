"""The fields that many resources have, and the shape of every list."""

from storm import model
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.parts import field
from storm.api.validation import Schema

STATUS = parts.one_of(model.ProvisioningStatus)
OPERATING_STATUS = field(
    parts.one_of(model.OperatingStatus),
    'Whether I/O can flow, as last observed.',
)
STATUS_REASON = field(
    parts.STRING, 'What went wrong or is awaited.', null=True
)
RECORD = {
    'id': field(parts.UUID, 'Its id.'),
    'project_id': field(parts.STRING, 'Its owner.'),
    'created_at': field(parts.TIME, 'When it was recorded.'),
}
RESOURCE = {
    **RECORD,
    'updated_at': field(parts.TIME, 'When its record last changed.'),
    'provisioning_status': field(
        STATUS,
        'How far StorM is with what was asked. No status forbids a delete.',
    ),
    'status_reason': STATUS_REASON,
    'deleting': field(
        parts.FLAG, 'True once a delete is accepted, also during `ERROR`.'
    ),
}
#: Of what outlives its volume's binding.
OF_VOLUME = {
    **RECORD,
    'chain_id': field(parts.UUID, "Its volume's chain, which may be gone."),
    'binding_id': field(parts.UUID, 'The binding, which may be gone.'),
    'volume_id': field(parts.STRING, 'Its volume, which may be gone.'),
    'volume_name': field(parts.STRING, "That volume's name."),
}

SERVICE_FIELDS = {
    'name': field(parts.STRING, 'The name of its type.'),
    'options': field(
        {
            'type': 'object',
            'additionalProperties': parts.list_of(parts.STRING),
        },
        'The values of each option that was given.',
    ),
}
SERVICES = parts.list_of(
    parts.named('Service', parts.record(**SERVICE_FIELDS))
)

LINKS = parts.list_of(
    parts.named(
        'Link',
        parts.record(
            rel=field(parts.one_of(['next', 'self']), 'What it leads to.'),
            href=field(parts.STRING, 'The URL.'),
        ),
    )
)
NEXT = field(LINKS, 'Holds a `next` link while there is more.')

LIMIT = field(parts.COUNT, 'The size of a page, up to the largest allowed.')
ALL_PROJECTS = field(
    parts.SWITCH, 'List those of every project. For `admin` and `service`.'
)
BY_NAME = field(parts.NAME, 'Only that with this name.')
BY_CHAIN = field(parts.UUID, 'Only those of this chain.')
BY_BINDING = field(parts.UUID, 'Only those of this binding.')
BY_VOLUME = field(parts.NAME, 'Only those of this volume.')
BY_STATUS = field(STATUS, 'Only those with this status.')


def for_operators(description: str) -> Schema:
    """A field that names one of the cloud's own hosts or addresses."""
    return field(
        parts.STRING,
        f'{description} Null but for `admin` and `service`.',
        null=True,
    )


def marker(pattern: str) -> Schema:
    return field(
        parts.text('taken from a "next" link', pattern),
        'Where the page begins.',
    )


def listing(**filters: Schema) -> Schema:
    """The query of a list that ``paging`` answers."""
    return parts.form(
        **filters,
        limit=LIMIT,
        marker=marker('[0-9]{1,17}_[0-9a-f-]{36}'),
        sort_dir=field(
            parts.one_of(['asc', 'desc']),
            'Oldest first, which is the default, or newest first.',
        ),
        all_projects=ALL_PROJECTS,
    )


def page(name: str, item: Schema) -> operation.Answers:
    return operation.ok(**{name: parts.list_of(item)}, links=NEXT)
