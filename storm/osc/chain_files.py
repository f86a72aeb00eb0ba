"""Chains in YAML files.

Each value keeps its line, for any later refusal by the server.
"""

from collections.abc import Iterator, Sequence
import contextlib
import dataclasses
import difflib
import os

from osc_lib import exceptions
import yaml

from storm import client
from storm import model
from storm.model import errors
from storm.model import rules
from storm.osc import advice
from storm.osc import pitfalls
from storm.osc import rule_files
from storm.osc import text_files
from storm.osc import yaml_text
from storm.osc.text_files import Mistake

VERSION = 1
#: As much as the API takes by default. It also bounds what aliases repeat.
MAX_BYTES = 1 << 20

_SETTINGS = ('name', 'description', 'mode')
_HOW_TO_GIVE_RULES = (
    'write "rules: |" with the rules indented beneath, or '
    '"rules: {file: NAME}"'
)

#: The keys and indexes that lead to a value in the API's form of a chain.
Place = tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class ChainFile:
    name: str
    #: All that the API is told of a chain, but its name if the file has none.
    settings: client.Document
    lines: dict[Place, int]

    @contextlib.contextmanager
    def blamed(self, but: Sequence[str] = ()) -> Iterator[None]:
        """Give the line of what the server refuses.

        :param but: the settings that did not come from this file.
        """
        try:
            yield
        except client.errors.APIError as error:
            place = error.place[1:]
            if place:
                ours = place[0] in self.settings.keys() - but
            else:  # Before API 1.5 a refusal does not say where.
                ours = isinstance(error, client.errors.BadRequest)
            if not ours:
                raise
            while place and place not in self.lines:
                place = place[:-1]
            line = f'line {self.lines[place]}: ' if place else ''
            prefix = model.printable(f'{self.name}: {line}')
            raise exceptions.CommandError(
                prefix + advice.explain(error)
            ) from error


def load(name: str, warn: rule_files.Warn) -> ChainFile:
    """Read a chain file, and the rule files that it names."""
    text = text_files.tidy(text_files.read(name, MAX_BYTES))
    reader = _Reader(name, warn)
    with yaml_text.naming_the_invisible(name, text):
        if document := yaml_text.compose(name, text):
            return ChainFile(name, reader.chain(document), reader.lines)
    raise Mistake(name, 'it is empty; "chain export" writes an example')


def dump(chain: client.Document, *, unicode: bool = True) -> str:
    """Write the file that ``load`` reads as this chain.

    Without ``unicode``, all that is not ASCII is spelt with escapes.
    """
    document = {
        'version': VERSION,
        **{key: chain[key] for key in _SETTINGS if chain[key]},
        'services': [_short(service) for service in chain['services']],
    }
    return yaml_text.dump(document, unicode=unicode)


def _short(service: client.Document) -> client.Document:
    options = {
        key: values[0] if len(values) == 1 else values
        for key, values in service['options'].items()
    }
    return {'name': service['name']} | (
        {'options': options} if options else {}
    )


class _Reader:
    """Turns YAML's nodes into the API's form of a chain."""

    def __init__(self, name: str, warn: rule_files.Warn) -> None:
        self.lines: dict[Place, int] = {}
        self._name = name
        self._warn = warn
        self._nodes = self._bytes = 0

    def chain(self, node: yaml.Node) -> client.Document:
        given = self._mapping(node, (), 'a chain')
        version = given.get('version')
        if version and self._text(version, 'version') != str(VERSION):
            cause = f'this release reads version {VERSION} only'
            raise self._mistake(version, cause)
        self._allow(node, 'version', *_SETTINGS, 'services')
        services = given.get('services')
        if not isinstance(services, yaml.SequenceNode):
            raise self._mistake(
                services or node,
                'services must be a list, with a "- " before each; write '
                '"services: []" for none',
            )
        settings: client.Document = {'description': '', 'mode': 'active'}
        for key in _SETTINGS:
            if key in given and not yaml_text.is_null(given[key]):
                settings[key] = self._text(given[key], key)
        settings['services'] = [
            self._service(each, ('services', str(index)))
            for index, each in enumerate(services.value)
        ]
        return settings

    def _service(self, node: yaml.Node, place: Place) -> client.Document:
        self.lines[place] = yaml_text.line(node)
        if isinstance(node, yaml.ScalarNode):
            return self._service_on_one_line(node)
        given = self._mapping(node, place, 'a service')
        if 'name' not in given:
            cause = 'a service starts "- name: NAME", and "options:" follows'
            raise self._mistake(node, cause)
        self._allow(node, 'name', 'options')
        name = self._text(given['name'], 'name')
        options = {}
        if 'options' in given and not yaml_text.is_null(given['options']):
            place = *place, 'options'
            nodes = self._mapping(given['options'], place, 'options')
            for key, value in nodes.items():
                if (name, key) == ('monitor', 'rules'):
                    options[key] = [self._rules(value)]
                else:
                    options[key] = self._values(value, (*place, key), key)
        service = {'name': name, 'options': options}
        for warning in pitfalls.in_service(service):
            self._warn(warning)
        return service

    def _service_on_one_line(self, node: yaml.Node) -> client.Document:
        try:
            service = model.Service.parse(self._text(node, 'a service'))
        except errors.InvalidService as error:
            raise self._mistake(node, str(error)) from None
        with self._naming(node):
            return rule_files.uploaded(
                service.to_dict(), self._warn, os.path.dirname(self._name)
            )

    def _rules(self, node: yaml.Node) -> str:
        if isinstance(node, yaml.MappingNode) and node.value:
            self._allow(node, 'file')
            files = self._mapping(node, ('rules',), 'rules')['file']
            names = self._values(files, ('rules',), 'file')
            with self._naming(files):
                folder = os.path.dirname(self._name)
                return rule_files.load(names, self._warn, folder)
        # YAML would join these lines into one, which may well be a comment.
        style = getattr(node, 'style', None)
        several = node.end_mark.line > node.start_mark.line
        folded = several and style in (None, '>')
        if folded or not isinstance(node, yaml.ScalarNode):
            raise self._mistake(node, _HOW_TO_GIVE_RULES)
        text = self._text(node, 'rules')
        try:
            warnings = list(pitfalls.in_file(text))
        except rules.BadRules as error:
            line, cause = (
                yaml_text.line(node),
                rule_files.explained(error, text),
            )
            if style == '|':
                line += error.line or 0
            else:
                cause += f'; {_HOW_TO_GIVE_RULES}'
            raise Mistake(self._name, f'rules: {cause}', line) from None
        for warning in warnings:
            self._warn(warning)
        return text

    def _values(self, node: yaml.Node, place: Place, key: str) -> list[str]:
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        if not items:
            raise self._mistake(node, f'{key} has no value; leave it out')
        for index, item in enumerate(items):
            self.lines[(*place, str(index))] = yaml_text.line(item)
        return [self._text(item, key) for item in items]

    def _mapping(
        self, node: yaml.Node, place: Place, what: str
    ) -> dict[str, yaml.Node]:
        if not isinstance(node, yaml.MappingNode):
            raise self._mistake(node, f'{what} must be lines of "KEY: VALUE"')
        found: dict[str, yaml.Node] = {}
        for key_node, value in node.value:
            key = self._text(key_node, 'a key')
            if key == '<<':
                raise self._mistake(key_node, 'merge keys are not supported')
            if key in found:
                raise self._mistake(
                    key_node,
                    f'{key} was given in line {self.lines[(*place, key)]}; '
                    'several values go in one list',
                )
            found[key] = value
            self.lines[(*place, key)] = yaml_text.line(key_node)
        return found

    def _allow(self, node: yaml.Node, *keys: str) -> None:
        for key_node, _ in node.value:
            if (key := self._text(key_node, 'a key')) not in keys:
                close = difflib.get_close_matches(key.lower(), keys, 1)
                cause = f'unknown key {key[:64]!r}; '
                cause += (
                    f'did you mean {close[0]}?'
                    if close
                    else f'here there can be {", ".join(keys)}'
                )
                raise self._mistake(key_node, cause)

    def _text(self, node: yaml.Node, what: str) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise self._mistake(
                node,
                f'{what} must be text; put quotes around a value that starts '
                'with [ or {, or that has ": "',
            )
        if yaml_text.is_null(node):
            raise self._mistake(node, f'{what} has no value')
        self._nodes += 1
        self._bytes += len(node.value)
        if self._nodes > yaml_text.MAX_NODES or self._bytes > MAX_BYTES:
            raise self._mistake(node, 'aliases make the chain too large')
        return str(node.value)

    @contextlib.contextmanager
    def _naming(self, node: yaml.Node) -> Iterator[None]:
        """Say which line names the rule file that has a mistake."""
        try:
            yield
        except Mistake as error:
            raise self._mistake(node, str(error)) from None

    def _mistake(self, node: yaml.Node, cause: str) -> Mistake:
        return Mistake(self._name, cause, yaml_text.line(node))
