"""The OpenAPI 3.1 document, made from the schemas that requests meet."""

from collections.abc import Iterable, Sequence
import http
import itertools
import re
from typing import Any, NamedTuple

from storm import policies
from storm.api import faults
from storm.api import microversion
from storm.api import validation
from storm.api.schemas import parts
from storm.api.schemas import refusals
from storm.api.schemas.operation import Operation
from storm.api.schemas.operation import Refusals
from storm.api.schemas.parts import field
from storm.api.validation import Schema
from storm.model import errors

Document = dict[str, Any]

_ABOUT = """\
StorM puts a tenant's chain of storage services between a VM and its volumes.

The API records what you want and answers `202` with the resource. Poll that \
until its `provisioning_status` is `ACTIVE` or `ERROR`, or, after a delete, \
until it is gone.

`x-since` is the microversion that brought an operation or a field: ask for \
that or a later one to have it. `x-expected` says in words what a value must \
be, and `x-policy` gives an operation's rules with their defaults."""

_PATH_VALUE = re.compile(r'{(\w+)}')
#: The values in paths that are not the id of one of StorM's records.
_PATH_VALUES = {
    'project_id': field(
        parts.NAME, "A project's id, or `current` for that of the token."
    ),
    'volume_id': field(parts.STRING, "The volume's id."),
    'name': field(parts.STRING, 'Its name.'),
}
_HEADERS: Document = {
    faults.REQUEST_ID: {
        'description': "Finds the request in the server's log.",
        'required': True,
        'schema': parts.STRING,
    },
    microversion.HEADER: {
        'description': 'The microversion of the answer, once that is agreed.',
        'schema': parts.STRING,
    },
}


class Endpoint(NamedTuple):
    method: str
    path: str
    operation: Operation
    since: microversion.Version
    #: Whether it needs no token.
    public: bool
    #: How an earlier microversion refuses it.
    too_new: Refusals


def document(
    endpoints: Sequence[Endpoint], only: microversion.Version | None
) -> Document:
    """Describe one microversion, or else what holds whichever is asked for."""
    shared = _Components(only)
    paths: Document = {}
    for each in endpoints:
        methods = paths.setdefault(each.path, {})
        methods[each.method.lower()] = _operation(each, shared)
    groups = dict.fromkeys(each.operation.group for each in endpoints)
    return {
        'openapi': '3.1.0',
        'info': {
            'title': 'StorM API',
            'version': str(shared.version),
            'description': _ABOUT,
            'license': {'name': 'Apache 2.0', 'identifier': 'Apache-2.0'},
        },
        'tags': [
            {'name': group.name, 'description': group.description}
            for group in groups
        ],
        'security': [{'token': []}],
        'paths': paths,
        'components': {
            'schemas': dict(sorted(shared.schemas.items())),
            'responses': shared.responses,
            'parameters': {'version': _version_header(only)},
            'headers': _HEADERS,
            'securitySchemes': {
                'token': {
                    'type': 'apiKey',
                    'in': 'header',
                    'name': 'X-Auth-Token',
                    'description': 'A Keystone token that is scoped to a '
                    'project, or the token of standalone mode.',
                },
            },
        },
        'x-error-codes': {
            kind.code: {'status': faults.status_of(kind), 'description': text}
            for kind, text in refusals.MEANINGS.items()
        },
    }


class _Components:
    """Writes schemas as of one version, and keeps those that are shared."""

    def __init__(self, only: microversion.Version | None) -> None:
        self.only = only
        self.version = only or microversion.NEWEST
        self.schemas: dict[str, Schema] = {}
        self.responses: dict[str, Document] = {}

    def content(self, schema: Schema) -> Document:
        if self.only:
            schema = validation.as_of(schema, self.only)
        else:
            schema = _loosened(schema)
        return {'application/json': {'schema': self._refer(schema)}}

    def response(self, description: str, body: Schema | None) -> Document:
        headers = {name: _reference('headers', name) for name in _HEADERS}
        described = {'description': description, 'headers': headers}
        if body:
            described['content'] = self.content(body)
        return described

    def refusal(self, kinds: Refusals, *, with_body: bool) -> Document:
        """Describe the refusals that have one status."""
        lines = (f'- `{k.code}`: {refusals.MEANINGS[k]}' for k in kinds)
        body = refusals.BODY if with_body else None
        described = self.response('\n'.join(lines), body)
        described['x-error-codes'] = [kind.code for kind in kinds]
        if len(kinds) > 1 or not with_body:
            return described
        self.responses[kinds[0].code] = described
        return _reference('responses', kinds[0].code)

    def _refer(self, schema: Schema) -> Schema:
        own = validation.rewrite_parts(schema, self._refer)
        if 'title' not in own:
            return own
        # These belong to this one use of it.
        use = _take_notes(own)
        nullable = 'null' in own['type']
        own |= {'type': 'object', 'x-expected': 'an object'}
        if self.schemas.setdefault(own['title'], own) != own:
            raise ValueError(f'two schemas are named {own["title"]}')
        reference = _reference('schemas', own['title'])
        if nullable:
            return {'anyOf': [reference, {'type': 'null'}], **use}
        return reference | use


def _loosened(schema: Schema) -> Schema:
    """Require no field that some microversion lacks."""
    own = validation.rewrite_parts(schema, _loosened)
    if 'required' in own:
        own['required'] = [
            name
            for name in own['required']
            if 'x-since' not in own['properties'][name]
        ]
    return own


def _take_notes(schema: Document) -> Document:
    """Remove and give what tells of a field, and not of its values."""
    notes = 'description', 'x-since'
    return {key: schema.pop(key) for key in notes if key in schema}


def _reference(kind: str, name: str) -> Document:
    return {'$ref': f'#/components/{kind}/{name}'}


def _operation(endpoint: Endpoint, shared: _Components) -> Document:
    operation = endpoint.operation
    described: Document = {
        'operationId': operation.id,
        'summary': operation.summary,
        'tags': [operation.group.name],
        'x-since': str(endpoint.since),
        'parameters': _parameters(endpoint, shared.version),
        'responses': _responses(endpoint, shared),
    }
    if operation.description:
        described['description'] = operation.description
    if operation.body:
        content = shared.content(operation.body)
        described['requestBody'] = {'required': True, 'content': content}
    if endpoint.public:
        described['security'] = []
    else:
        described['x-policy'] = _policy(endpoint)
    return described


def _parameters(
    endpoint: Endpoint, version: microversion.Version
) -> list[Document]:
    found = []
    for name in _PATH_VALUE.findall(endpoint.path):
        own_id = field(parts.UUID, f"The {name.removesuffix('_id')}'s id.")
        schema = _PATH_VALUES.get(name, own_id)
        found.append(_parameter(name, 'path', schema, required=True))
    query = validation.as_of(endpoint.operation.query, version)
    for name, schema in query['properties'].items():
        required = name in query['required']
        found.append(_parameter(name, 'query', schema, required=required))
    if not endpoint.public:
        found.append(_reference('parameters', 'version'))
    return found


def _parameter(
    name: str, where: str, schema: Schema, *, required: bool
) -> Document:
    own = dict(schema)
    about = _take_notes(own)
    place = {'name': name, 'in': where, 'required': required}
    return {**place, **about, 'schema': own}


def _version_header(only: microversion.Version | None) -> Document:
    value = f'{microversion.SERVICE_TYPE} {only or microversion.NEWEST}'
    # Any text may do, since the header can be meant for other services too.
    values = {'enum': [value], 'default': value} if only else {}
    schema = field(
        {**parts.STRING, **values},
        'The microversion. Without one for StorM, the server speaks 1.0.',
    )
    return {
        **_parameter(
            microversion.HEADER, 'header', schema, required=bool(only)
        ),
        'example': value,
    }


def _responses(endpoint: Endpoint, shared: _Components) -> Document:
    head = endpoint.method == 'HEAD'
    found = {
        str(status): shared.response(http.HTTPStatus(status).phrase, body)
        for status, body in endpoint.operation.answers.items()
    }
    possible = _refusals(endpoint, () if shared.only else endpoint.too_new)
    for status, kinds in itertools.groupby(possible, faults.status_of):
        found[str(status)] = shared.refusal(tuple(kinds), with_body=not head)
    return found


def _refusals(
    endpoint: Endpoint, more: Refusals
) -> Iterable[type[errors.StormError]]:
    kinds: set[type[errors.StormError]] = {
        *endpoint.operation.refusals,
        *more,
        errors.Invalid,
        faults.UnknownVersion,
        errors.StormError,
        errors.Unavailable,
    }
    if not endpoint.public:
        kinds |= {faults.Unauthorized, errors.Forbidden}
    if '{' in endpoint.path:
        kinds.add(errors.NotFound)
    if endpoint.operation.body:
        kinds |= {faults.TooLarge, faults.NotJSON}
    return sorted(kinds, key=lambda kind: (faults.status_of(kind), kind.code))


def _policy(endpoint: Endpoint) -> dict[str, str]:
    # Policies have shorter names for the values in a path.
    call = endpoint.method, _PATH_VALUE.sub('', endpoint.path)
    return {
        rule.name: rule.check_str
        for rule in policies.list_rules()
        for each in getattr(rule, 'operations', ())
        if (each['method'], _PATH_VALUE.sub('', each['path'])) == call
    }
