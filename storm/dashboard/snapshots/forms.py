from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from storm import client
from storm.dashboard import cells
from storm.dashboard import dialogs
from storm.dashboard import fields
from storm.dashboard import text


class TakeForm(dialogs.Form):
    name = fields.Line(label=_('Name'), required=False, max_length=255)


class CloneForm(dialogs.Form):
    name = fields.Line(label=_('New Volume Name'), max_length=255)


class RollBackForm(dialogs.Confirmation):
    binding_id = forms.ChoiceField(label=_('Volume'))

    field_order = ['binding_id']
    loss = _('I understand that what the volume holds now is lost for good')

    def __init__(self, volumes: list[client.Document], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.fields['binding_id'].choices = [
            ('', _('Select a volume')),
            *((v['id'], text.plain(cells.volume_name(v))) for v in volumes),
        ]
