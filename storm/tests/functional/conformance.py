"""Compares the API's answers with the OpenAPI document of their version."""

import functools
import json

import jsonschema_rs
import webob

from storm.api import microversion
from storm.api import routing
from storm.model import errors

_ROUTER = routing.Router()
#: For a URL or a method that the document does not have.
_UNKNOWN = {
    'content': {
        'application/json': {'schema': {'$ref': '#/components/schemas/Errors'}}
    }
}


def watch(call, strays):
    """Wrap an application's ``__call__``, to add its faults to a list."""

    def watched(application, environ, start_response):
        method, path = environ['REQUEST_METHOD'], environ['PATH_INFO']
        answer = webob.Request(environ).get_response(
            functools.partial(call, application)
        )
        strays.extend(
            f'{method} {path!r} gave {answer.status_code}: {fault}'
            for fault in faults(method, path, answer)
        )
        return answer(environ, start_response)

    return watched


def faults(method, path, answer):
    spoken = answer.headers.get(microversion.HEADER, '1.0')
    version = microversion.parse(spoken.split()[-1])
    response = _documented(method, path, version, answer.status_code)
    if response is None:
        yield 'its operation has no such status'
        return
    for name, header in response.get('headers', {}).items():
        required = _resolve(header, version).get('required')
        if required and name not in answer.headers:
            yield f'it lacks the header {name}'
    if 'content' not in response or method == 'HEAD':
        if answer.body:
            yield 'it has a body'
    elif media := response['content'].get(answer.content_type):
        body = answer.json
        validator = _validator(json.dumps(media['schema']), version)
        for error in validator.iter_errors(body):
            yield f'at {error.instance_path}, {error.message[:500]}'
        if codes := response.get('x-error-codes'):
            if (code := body['errors'][0]['code']) not in codes:
                yield f'{code} is not among the refusals of its operation'
    else:
        yield f'its body is {answer.content_type}'


def _documented(method, path, version, status):
    try:
        route, _ = _ROUTER.match(method, path, version)
    except errors.StormError:
        return _UNKNOWN
    response = _responses(version)[route.operation.id].get(str(status))
    return response and _resolve(response, version)


@functools.cache
def _responses(version):
    return {
        operation['operationId']: operation['responses']
        for methods in routing.describe(version)['paths'].values()
        for operation in methods.values()
    }


def _resolve(part, version):
    if '$ref' not in part:
        return part
    *_, kind, name = part['$ref'].split('/')
    return routing.describe(version)['components'][kind][name]


@functools.cache
def _validator(schema, version):
    components = {
        'schemas': routing.describe(version)['components']['schemas']
    }
    return jsonschema_rs.Draft202012Validator(
        {**json.loads(schema), 'components': components},
        validate_formats=True,
    )
