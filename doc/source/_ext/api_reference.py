"""The directive ``api-reference``, which sets out the OpenAPI document."""

import os
import pathlib

from docutils import statemachine
from sphinx.util import docutils

from storm.api import microversion
from storm.api import routing
from storm.cmd import openapi

#: Almost any request can meet these, so no operation lists them.
COMMON_CODES = {
    'storm.invalid',
    'storm.unauthorized',
    'storm.forbidden',
    'storm.unknown_version',
    'storm.too_large',
    'storm.unsupported_media_type',
    'storm.internal_error',
    'storm.unavailable',
}
TYPE_WORDS = {
    'string': 'text',
    'integer': 'a whole number',
    'number': 'a number',
    'boolean': 'true or false',
    'object': 'an object',
}


class Reference(docutils.SphinxDirective):
    def run(self):
        # Its source is the code, which Sphinx does not watch.
        self.env.note_reread()
        document = routing.describe(microversion.NEWEST)
        blocks = [
            self._download(document['info']['version']),
            *groups(document),
            *objects(document),
            *error_codes(document),
        ]
        lines = statemachine.StringList(
            '\n\n'.join(blocks).splitlines(), 'the OpenAPI document'
        )
        return self.parse_text_to_nodes(lines, allow_section_headings=True)

    def _download(self, version):
        path = pathlib.Path(self.env.doctreedir, 'openapi.json')
        path.parent.mkdir(parents=True, exist_ok=True)
        openapi.main([f'--microversion={version}', str(path)])
        target = os.path.relpath(path, self.env.srcdir)
        return (
            f'This is microversion {version}, as :download:`openapi.json '
            f'</{target}>` describes it.'
        )


def groups(document):
    for tag in document['tags']:
        yield heading(tag['name'], '=')
        yield prose(tag['description'])
        for path, methods in document['paths'].items():
            for method, each in methods.items():
                if tag['name'] in each['tags']:
                    yield from operation(document, method.upper(), path, each)


def operation(document, method, path, described):
    yield heading(described['summary'], '-')
    yield f'``{method} {path}``'
    yield prose(described.get('description', ''))
    responses = {
        status: resolve(document, response)
        for status, response in described['responses'].items()
    }
    codes = [
        f'`{code}`'
        for response in responses.values()
        for code in response.get('x-error-codes', ())
        if code not in COMMON_CODES
    ]
    policy = described.get('x-policy', {})
    facts = {
        'Id': f'`{described["operationId"]}`',
        'Since': described['x-since'],
        'Policy': ', '.join(f'`{k}` (`{v}`)' for k, v in policy.items()),
        'Refusals': ', '.join(codes),
    }
    yield '\n'.join(f':{k}: {prose(v)}' for k, v in facts.items() if v)
    parameters = [each for each in described['parameters'] if 'in' in each]
    yield titled('Parameters', map(parameter, parameters))
    if body := described.get('requestBody'):
        yield titled('Body', fields(schema_of(body), 'required'))
    for status, response in responses.items():
        if status.startswith('2'):
            schema = schema_of(response)
            whole = prose(schema.get('description', 'No body.'))
            items = list(fields(schema, 'optional')) or [whole]
            yield titled(f'Answer {status}', items)


def objects(document):
    yield heading('Objects', '=')
    for name, schema in document['components']['schemas'].items():
        yield f'.. _api-object-{name}:'
        yield heading(name, '-')
        yield '\n'.join(fields(schema, 'optional'))


def error_codes(document):
    yield '.. _api-error-codes:'
    yield heading('Error codes', '=')
    common = ', '.join(f'`{code}`' for code in sorted(COMMON_CODES))
    yield prose(f'No operation lists these, which most can meet: {common}.')
    yield '\n'.join(
        item(code, f'status {each["status"]}', each['description'])
        for code, each in document['x-error-codes'].items()
    )


def parameter(described):
    where, name = described['in'], described['name']
    shown = f'{{{name}}}' if where == 'path' else f'?{name}'
    required = described['required'] and where != 'path'
    note = 'required' if required else ''
    return field_item(shown, described | described['schema'], note)


def fields(schema, marked, prefix=''):
    """Give an item to each field, at any depth.

    ``marked`` is which to point out: the "required" or the "optional" ones.
    """
    required = schema.get('required', ())
    for name, field in schema.get('properties', {}).items():
        need = 'required' if name in required else 'optional'
        inner = field.get('items', field)
        # An object that only wraps others needs no item of its own.
        if 'description' in field or 'properties' not in field:
            note = need if need == marked else ''
            yield field_item(prefix + name, field, note)
        step = '.' if inner is field else '[].'
        yield from fields(inner, marked, prefix + name + step)


def field_item(name, schema, note):
    since = f'*since {schema["x-since"]}*' if 'x-since' in schema else ''
    facts = filter(None, (note and f'**{note}**', kind(schema), since))
    return item(name, '; '.join(facts), schema.get('description', ''))


def kind(schema):
    """Say in words what a value may be."""
    if '$ref' in schema:
        name = schema['$ref'].rpartition('/')[2]
        return f':ref:`{name} <api-object-{name}>`'
    if 'anyOf' in schema:
        return f'{kind(schema["anyOf"][0])}, or null'
    if 'enum' in schema:
        values = (f'``{v}``' if v else 'or null' for v in schema['enum'])
        return ', '.join(values)
    if 'x-expected' in schema:
        return schema['x-expected']
    name, *null = (
        [schema['type']] if isinstance(schema['type'], str) else schema['type']
    )
    if name == 'array':
        words = f'a list, each {kind(schema["items"])}'
    elif schema.get('format') == 'date-time':
        words = 'a time'
    else:
        words = TYPE_WORDS[name]
    return f'{words}, or null' if null else words


def resolve(document, part):
    if '$ref' not in part:
        return part
    *_, section, name = part['$ref'].split('/')
    return document['components'][section][name]


def schema_of(message):
    media = message.get('content', {}).get('application/json', {})
    return media.get('schema', {})


def item(name, facts, meaning):
    """A table would not do: some names are half as wide as the page."""
    return f'* ``{name}`` ({facts}). {prose(meaning)}'


def titled(title, items):
    lines = [f'   {each}' for each in items]
    return '\n'.join([f'**{title}**', *lines]) if lines else ''


def heading(text, underline):
    return f'{text}\n{underline * len(text)}'


def prose(markdown):
    """Descriptions keep to paragraphs, code and bold, so this is enough."""
    return markdown.replace('`', '``')


def setup(app):
    app.add_directive('api-reference', Reference)
    return {'parallel_read_safe': True}
