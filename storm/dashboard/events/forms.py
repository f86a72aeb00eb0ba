"""The search. Its fields are named as the API's filters."""

import datetime

from django import forms
from django.utils.translation import gettext_lazy as _

from storm.dashboard import dialogs
from storm.dashboard import fields
from storm.dashboard import text


def _time(label: str) -> forms.Field:
    widget = fields.Input({'type': 'datetime-local'})
    return forms.DateTimeField(label=label, required=False, widget=widget)


class SearchForm(dialogs.Form):
    search = fields.Line(
        label=_('Search'),
        required=False,
        widget=fields.Input({'placeholder': _('File name, type or rule')}),
    )
    # Any id will do: events outlive their volume.
    chain_id = forms.CharField(
        label=_('Chain'), required=False, widget=forms.Select
    )
    volume_id = forms.CharField(
        label=_('Volume'), required=False, widget=forms.Select
    )
    min_severity = forms.ChoiceField(
        label=_('Severity'),
        required=False,
        choices=(
            ('', _('Any')),
            ('warning', _('Warning or worse')),
            ('error', _('Error or worse')),
            ('critical', _('Critical')),
        ),
    )
    since = _time(_('From'))
    until = _time(_('Until'))

    def offer(self, field: str, names: dict[str, str]) -> None:
        """Fill one of the lists, from names by id."""
        chosen = self.data.get(field, '')
        offered = {'': _('All'), **names}
        offered.setdefault(chosen, chosen)
        self.fields[field].widget.choices = [
            (key, text.plain(name)) for key, name in offered.items()
        ]

    def filters(self) -> dict[str, str]:
        return {
            name: value.isoformat()
            if isinstance(value, datetime.datetime)
            else value
            for name, value in self.cleaned_data.items()
            if value
        }
