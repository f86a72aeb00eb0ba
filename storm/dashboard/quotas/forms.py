from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from storm import client
from storm.dashboard import dialogs

KINDS = {
    'chains': _('Chains'),
    'bindings': _('Volumes'),
    'extra_boxes': _('Extra Middle-boxes'),
    'service_types': _('Service Types'),
    'snapshots': _('Snapshots'),
    'webhooks': _('Webhooks'),
}


class QuotaForm(dialogs.Form):
    def __init__(self, quotas: client.Document, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        for kind, label in KINDS.items():
            self.fields[kind] = forms.IntegerField(
                label=label,
                min_value=-1,
                initial=quotas[kind]['limit'],
                show_hidden_initial=True,
                help_text=_('%d in use.') % quotas[kind]['used'],
            )

    def changes(self) -> dict[str, int]:
        """A limit that was not edited goes on following the default."""
        return {kind: self.cleaned_data[kind] for kind in self.changed_data}
