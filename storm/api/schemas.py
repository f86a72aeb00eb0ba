"""What requests may hold.

Each ``description`` completes "must be ..." in a refusal.
"""

from storm import model
from storm.api.validation import Schema
from storm.model import rules

MAX_SERVICES = 16

# "\Z", because "$" would let a trailing newline through.
_PRINTABLE = r'[^\x00-\x1f\x7f-\x9f]'


def _text(description: str, pattern: str, longest: int = 255) -> Schema:
    return {
        'description': description,
        'type': 'string',
        'maxLength': longest,
        'pattern': rf'\A(?:{pattern})\Z',
    }


def _object(*required: str, **properties: Schema) -> Schema:
    return {
        'description': 'an object',
        'type': 'object',
        'properties': properties,
        'required': list(required),
        'additionalProperties': False,
    }


def _body(name: str, /, *required: str, **properties: Schema) -> Schema:
    return _object(name, **{name: _object(*required, **properties)})


def _one_of(*values: str) -> Schema:
    return {'enum': list(values)}


def _number(least: int, most: int) -> Schema:
    return {
        'description': f'a whole number from {least} to {most}',
        'type': 'integer',
        'minimum': least,
        'maximum': most,
    }


def _or_null(schema: Schema) -> Schema:
    return {
        **schema,
        'description': f'{schema["description"]}, or null',
        'type': [schema['type'], 'null'],
    }


_NAME = _text(
    '1 to 255 printable characters, with no space at either end',
    rf'(?!\s){_PRINTABLE}+(?<!\s)',
)
_UUID = _text('a UUID', '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}')
_STATUS = _one_of(*model.ProvisioningStatus)
_COUNT = _text(
    'a whole number above 0, of at most 18 digits', '[1-9][0-9]{0,17}'
)
_FLAG = {'description': 'true or false', 'type': 'boolean'}
_PASSPHRASE = {'description': 'text in base64', 'type': 'string'}
_LABEL = _text('at most 255 printable characters', f'{_PRINTABLE}*')

_VALUE = _text('text of at most 4096 characters', '(?s:.*)', 4096)
_RULES = _text(
    f'text of at most {rules.MAX_BYTES} bytes', '(?s:.*)', rules.MAX_BYTES
)
_OPTIONS = {
    'description': 'an object of at most 32 options',
    'type': 'object',
    'maxProperties': 32,
    'propertyNames': _text('named in printable text', f'{_PRINTABLE}+'),
    'properties': {
        'rules': {
            'description': f'text of at most {rules.MAX_BYTES} bytes',
            'type': ['string', 'array'],
            'maxLength': rules.MAX_BYTES,
            'minItems': 1,
            'maxItems': 256,
            'items': _RULES,
        },
    },
    'additionalProperties': {
        'description': 'text of at most 4096 characters, or a list of 1 to '
        '256 such texts',
        'type': ['string', 'array'],
        'maxLength': 4096,
        'minItems': 1,
        'maxItems': 256,
        'items': _VALUE,
    },
}
_CHAIN = {
    'name': _NAME,
    'description': _LABEL,
    'mode': _one_of(*model.Mode),
    'services': {
        'description': f'a list of at most {MAX_SERVICES} services',
        'type': 'array',
        'maxItems': MAX_SERVICES,
        'items': _object('name', name=_NAME, options=_OPTIONS),
    },
}

CHAIN_CREATE = _body('chain', 'name', **_CHAIN)
CHAIN_UPDATE = _body(
    'chain',
    generation={
        'description': 'a whole number above 0',
        'type': 'integer',
        'minimum': 1,
        'maximum': 2**63 - 1,
    },
    **_CHAIN,
)
_BINDING = {
    'chain_id': _UUID,
    'volume': _NAME,
    'adopt': _FLAG,
    'passphrase': _PASSPHRASE,
}
BINDING_CREATE = _body('binding', 'chain_id', 'volume', **_BINDING)
BINDING_CREATE_1_2 = _body(
    'binding', 'chain_id', 'volume', **_BINDING, force=_FLAG
)
SERVICE_TYPE_CREATE = _body(
    'service_type',
    'name',
    'plugin',
    name=_text(
        '1 to 64 letters, digits, dots, dashes and underscores, of which the '
        'first is a letter or digit',
        '[A-Za-z0-9][A-Za-z0-9_.-]*',
        64,
    ),
    plugin=_text(
        'an absolute path of at most 255 printable characters',
        f'/{_PRINTABLE}+',
    ),
    image=_or_null(_NAME),
    description=_LABEL,
)
ROTATE = _body('rotate', passphrase=_PASSPHRASE)
CONVERSION_CREATE = _body(
    'conversion',
    'direction',
    'volume',
    direction=_one_of(*model.Direction),
    volume=_NAME,
    chain_id=_UUID,
    name=_NAME,
    volume_type=_NAME,
)
SETTINGS_UPDATE = _body(
    'settings', default_chain_id=_or_null(_UUID), require_binding=_FLAG
)
_LIMIT = _number(-1, 2**31 - 1)
QUOTAS_UPDATE = _body('quotas', chains=_LIMIT, bindings=_LIMIT)
QUOTAS_UPDATE_1_2 = _body(
    'quotas',
    chains=_LIMIT,
    bindings=_LIMIT,
    extra_boxes=_LIMIT,
    service_types=_LIMIT,
)
QUOTAS_UPDATE_1_3 = _body(
    'quotas',
    chains=_LIMIT,
    bindings=_LIMIT,
    extra_boxes=_LIMIT,
    service_types=_LIMIT,
    snapshots=_LIMIT,
    webhooks=_LIMIT,
)
SNAPSHOT_RESTORE = _body('restore', name=_NAME, chain_id=_UUID)
INCIDENT_RESTORE = _body(
    'restore', name=_NAME, chain_id=_UUID, snapshot_id=_UUID
)
_COPY_REQUIRED = 'volume_id', 'project_id', 'source_volume_id'
_COPY = {
    'volume_id': _NAME,
    # Only a label, and Cinder lets a name hold anything.
    'volume_name': _or_null(_text('at most 255 characters', '(?s:.*)')),
    'project_id': _NAME,
    'source_volume_id': _NAME,
    'source': _one_of('volume', 'snapshot', 'backup'),
}
_TIME = _text('a time, as text', f'{_PRINTABLE}+')
COPY_CREATE = _body('copy', *_COPY_REQUIRED, **_COPY)
COPY_CREATE_1_2 = _body('copy', *_COPY_REQUIRED, **_COPY, taken_at=_TIME)
# The name and the user become parts of the URL that a relay is given.
EXPORT_UPDATE = _body(
    'export',
    'host',
    'port',
    'iqn',
    'lun',
    host={
        'description': 'an IPv4 address',
        'type': 'string',
        'format': 'ipv4',
    },
    port=_number(1, 65535),
    iqn=_text('an iSCSI name', '[A-Za-z0-9._:-]+', 223),
    lun=_number(0, 16383),
    username=_or_null(_text('a CHAP name', '[A-Za-z0-9._:+=~-]+')),
    secret=_or_null(_text('a CHAP secret', f'{_PRINTABLE}+')),
    exclusive=_FLAG,
)
REFUSAL_CREATE = _body(
    'refusal',
    'operation',
    'reason',
    operation=_NAME,
    reason=_VALUE,
)
SPLICE_CREATE = _body(
    'splice',
    'volume_id',
    'host',
    volume_id=_NAME,
    host=_NAME,
    initiator_address={
        'description': 'an IPv4 address, or null',
        'type': ['string', 'null'],
        'format': 'ipv4',
    },
)


def _listing(**filters: Schema) -> Schema:
    return _object(
        limit=_COUNT,
        marker=_text('taken from a "next" link', '[0-9]{1,17}_[0-9a-f-]{36}'),
        sort_dir=_one_of('asc', 'desc'),
        all_projects=_one_of('true', 'false'),
        **filters,
    )


NO_QUERY = _object()
CHAIN_LIST = _listing(name=_NAME, provisioning_status=_STATUS)
BINDING_LIST = _listing(
    chain_id=_UUID,
    volume_id=_NAME,
    volume_name=_NAME,
    provisioning_status=_STATUS,
)
BINDING_DELETE = _object(disposition=_one_of(*model.Disposition))
MEMBER_CHOOSE = _object(force=_one_of('true', 'false'))
CONVERSION_LIST = _listing(
    chain_id=_UUID,
    binding_id=_UUID,
    volume_id=_NAME,
    plain_volume_id=_NAME,
    provisioning_status=_STATUS,
)
INCIDENT_LIST = _listing(
    chain_id=_UUID,
    binding_id=_UUID,
    volume_id=_NAME,
    state=_one_of(*model.IncidentState),
)
DAMAGED_FILE_LIST = _object(
    limit=_COUNT, marker=_text('taken from a "next" link', '[0-9]{1,9}')
)
SNAPSHOT_LIST = _listing(
    chain_id=_UUID,
    binding_id=_UUID,
    volume_id=_NAME,
    incident_id=_UUID,
    state=_one_of(*model.SnapshotState),
)
KEY_LIST = _listing(volume_id=_NAME, key_ref=_NAME)
ADMISSION = _object('project_id', project_id=_NAME)
ADMISSION_1_2 = _object('project_id', project_id=_NAME, taken_at=_TIME)
SERVICE_TYPE_LIST = _object(all_projects=_one_of('true', 'false'))
MIDDLEBOX_LOG = _object(volume=_NAME, lines=_COUNT)
PROJECT_ID = _NAME
MIDDLEBOX_LIST = _listing(chain_id=_UUID, provisioning_status=_STATUS)
SPLICE_LIST = _listing(
    chain_id=_UUID,
    binding_id=_UUID,
    volume_id=_NAME,
    host=_NAME,
    provisioning_status=_STATUS,
)
_EVENT_FILTERS = {
    'chain_id': _UUID,
    'binding_id': _UUID,
    'volume_id': _NAME,
    'service': _NAME,
    'type': _NAME,
    'severity': _one_of(*model.Severity),
}
_EVENT_FILTERS_1_3 = {
    **_EVENT_FILTERS,
    'types': _text('types, with commas between', r'[!-+\--~]+(,[!-+\--~]+)*'),
    'min_severity': _one_of(*model.Severity),
    'path': _text(
        'an absolute path of at most 4096 characters', '(?s:/.*)', 4096
    ),
    'path_hex': _text(
        'an absolute path of at most 4096 bytes, in hexadecimal',
        '2[fF]([0-9a-fA-F]{2})*',
        8192,
    ),
    'rule': _VALUE,
}
EVENT_LIST = _listing(**_EVENT_FILTERS)
EVENT_LIST_1_3 = _listing(**_EVENT_FILTERS_1_3, since=_TIME, until=_TIME)
WEBHOOK_LIST = _listing(name=_NAME)
_URL = _text('a URL of at most 2048 characters', '(?s:.+)', 2048)
WEBHOOK_CREATE = _body(
    'webhook',
    'name',
    'url',
    name=_NAME,
    url=_URL,
    filters=_object(**_EVENT_FILTERS_1_3),
)
WEBHOOK_UPDATE = _body('webhook', name=_NAME, url=_URL, new_secret=_FLAG)
