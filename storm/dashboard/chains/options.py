"""A service's form, generated from the options that its type declares."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django import http
from django.utils.translation import gettext as _

from storm import client
from storm.dashboard import dialogs
from storm.dashboard import fields
from storm.dashboard import text
from storm.model import catalogue

#: An option of this name holds a file's text, and can be loaded from one.
_FILE = 'rules'


class _Option:
    """Turns an option's values into a field, and what was typed back."""

    def __init__(self, schema: client.Document, values: list[str]) -> None:
        self.schema = schema
        self.values = values
        self.hint = text.plain(schema['description'])

    def field(self, **common: Any) -> forms.Field:
        raise NotImplementedError

    def read(self, typed: Any) -> list[str]:
        raise NotImplementedError


class _Choice(_Option):
    """Choices go by number, since any text at all can be one."""

    def __init__(self, schema: client.Document, values: list[str]) -> None:
        super().__init__(schema, values)
        self._texts = list(dict.fromkeys([*schema['choices'], *values]))

    def field(self, **common: Any) -> forms.Field:
        choices = [(n, text.plain(each)) for n, each in enumerate(self._texts)]
        chosen = [str(self._texts.index(each)) for each in self.values]
        if self.schema['repeatable']:
            return forms.MultipleChoiceField(
                choices=choices,
                initial=chosen,
                widget=forms.CheckboxSelectMultiple,
                **common,
            )
        return forms.ChoiceField(
            choices=[('', self._no_choice()), *choices],
            initial=chosen[0] if chosen else '',
            **common,
        )

    def read(self, typed: str | list[str]) -> list[str]:
        numbers = [typed] if isinstance(typed, str) else typed
        return [self._texts[int(each)] for each in numbers if each]

    def _no_choice(self) -> str:
        if self.schema['required']:
            return _('Select a value')
        if self.schema['default'] is None:
            return _('Not set')
        return _('Default (%s)') % text.plain(self.schema['default'])


class _Text(_Option):
    def field(self, **common: Any) -> forms.Field:
        shown = '\n'.join(self.values)
        if self.schema['repeatable']:
            self.hint += ' ' + _('One on each line.')
        if self.schema['name'] == _FILE:
            field = fields.Lines(rows=5, initial=shown, **common)
            field.from_file = True
        elif self.schema['repeatable'] or self.schema['expected'] == 'text':
            rows = max(shown.count('\n') + 1, 1 + self.schema['repeatable'])
            field = fields.Lines(rows=min(rows, 8), initial=shown, **common)
        else:
            field = fields.Line(initial=shown, **common)
        field.widget.attrs |= {
            'placeholder': self._example(),
            'spellcheck': 'false',
        }
        return field

    def read(self, typed: str) -> list[str]:
        filled = [line for line in typed.split('\n') if line.strip()]
        if self.schema['repeatable']:
            return filled
        # Enter after a single value is a habit, and no part of it.
        whole = self.schema['name'] == _FILE or len(filled) > 1
        return [typed] if filled and whole else filled

    def _example(self) -> str:
        if self.schema['default'] is not None:
            return text.plain(self.schema['default'])
        expected = self.schema['expected']
        return '' if expected == 'text' else text.plain(expected)


class ServiceForm(dialogs.Form):
    """One card of a chain's stack, or of the shelf beside it.

    :param before: the options that the service has now, if it is in the chain.
    :param in_use: whether data has been written through the chain.
    """

    def __init__(
        self,
        kind: client.Document,
        before: dict[str, list[str]] | None,
        in_use: bool,
        data: http.QueryDict | None,
    ) -> None:
        super().__init__(data, prefix=kind['name'])
        self.kind = kind
        self._before = before or {}
        shapes_data = kind['formats'] or kind['transforms']
        #: The volumes of the chain could not be read without it.
        self.fixed = in_use and shapes_data and before is not None
        self._options: dict[str, _Option] = {}
        for schema in kind['options']:
            name = schema['name']
            style = _Choice if schema['choices'] else _Text
            option = style(schema, self._before.get(name, []))
            self._options[name] = option
            self.fields[name] = option.field(
                label=name,
                required=schema['required'],
                disabled=self.fixed and not schema.get('adjustable', True),
            )

    def add_prefix(self, field_name: str) -> str:
        # A dash would be ambiguous: types and options have them.
        return f'{self.prefix}:{field_name}'

    def rows(self) -> list[tuple[forms.BoundField, str]]:
        return [
            (self[name], each.hint) for name, each in self._options.items()
        ]

    def rank(self) -> int:
        """Tell where it goes when it is added: the lowest nearest the VM."""
        # A plugin may have had its name before a built-in type did.
        if (
            self.kind.get('plugin')
            or self.kind['name'] not in catalogue.BUILT_IN
        ):
            return 2
        built_in = catalogue.BUILT_IN[self.kind['name']]
        if built_in.monitors:
            return 0
        if built_in.classifies:
            return 1
        if built_in.needs_plaintext:
            return 3
        if built_in.caches:
            return 5
        return 6 if built_in.fans_out else 4

    def service(self) -> client.Document:
        """Give the service. What was not edited stays to the byte."""
        options = dict(self._before)
        for name in self.changed_data:
            options[name] = self._options[name].read(self.cleaned_data[name])
        given = {name: values for name, values in options.items() if values}
        return {'name': self.kind['name'], 'options': given}

    def field_at(self, place: Sequence[str]) -> str | None:
        """``place`` is like chain, services, 0, options, watch."""
        return next((name for name in place[4:5] if name in self.fields), None)
