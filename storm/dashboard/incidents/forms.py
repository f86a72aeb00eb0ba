from typing import Any

from django import forms
from django.utils import html
from django.utils.translation import gettext_lazy as _

from storm import client
from storm.dashboard import cells
from storm.dashboard import dialogs
from storm.dashboard import fields
from storm.dashboard import text


class RestoreForm(dialogs.Form):
    name = fields.Line(label=_('New Volume Name'), max_length=255)
    snapshot_id = forms.ChoiceField(label=_('Snapshot'))
    chain_id = forms.ChoiceField(
        label=_('Chain'),
        help_text=_('It must store data as the chain of the snapshot did.'),
    )

    def __init__(
        self,
        snapshots: list[client.Document],
        chains: list[client.Document],
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.fields['snapshot_id'].choices = [
            ('', _('Select a snapshot')),
            *((each['id'], _label(each)) for each in snapshots),
        ]
        self.fields['chain_id'].choices = [
            ('', _('Select a chain')),
            *((each['id'], text.plain(each['name'])) for each in chains),
        ]


def _label(snapshot: client.Document) -> str:
    time = html.strip_tags(cells.time(snapshot['created_at']))
    if snapshot['clean']:
        return _('%s (clean)') % time
    return _('%s (may hold damage)') % time
