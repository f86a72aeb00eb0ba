from typing import Any

from django.utils.translation import gettext_lazy as _

from storm.dashboard import api
from storm.dashboard import bindings
from storm.dashboard import cells
from storm.dashboard import cloud
from storm.dashboard import dialogs
from storm.dashboard.snapshots import forms


class _Order(dialogs.Dialog):
    """``binding`` is that of the page, and need not be the snapshot's."""

    def load(self, **ids: str) -> dict[str, Any]:
        self.binding = bindings.own(self, ids['binding_id'])
        if 'snapshot_id' not in ids:
            return {'binding': self.binding}
        found = self.storm.snapshots.get(ids['snapshot_id'])
        found = cloud.renamed(self.request, api.own(self.request, found))
        self.snapshot = found | {'name': found['name'] or found['id']}
        return {'snapshot': self.snapshot}

    def done(self, message: str) -> tuple[str, str]:
        return message, bindings.tab_url(self.binding['id'], 'snapshots')


class Take(_Order):
    page_title = submit_label = _('Take Snapshot')
    form_class = forms.TakeForm
    body = 'storm/snapshots/_take.html'

    def act(self, form: forms.TakeForm) -> tuple[str, str]:
        name = form.cleaned_data['name'] or None
        self.storm.snapshots.create(self.binding['id'], name)
        volume = cells.volume_name(self.binding)
        return self.done(_('Taking a snapshot of "%s".') % volume)


class Clone(_Order):
    page_title = _('Clone Snapshot')
    submit_label = _('Clone')
    form_class = forms.CloneForm
    body = 'storm/snapshots/_clone.html'
    suffix = 'clone'

    def get_initial(self) -> dict[str, str]:
        stem = cells.volume_name(self.snapshot)[:246]
        return {'name': f'{stem}-{self.suffix}'}

    def act(self, form: forms.CloneForm) -> tuple[str, str]:
        made = self.storm.snapshots.restore(
            self.snapshot['id'], name=form.cleaned_data['name']
        )
        volume = cells.volume_name(made['binding'])
        return self.done(_('Making volume "%s".') % volume)


class Restore(Clone):
    page_title = _('Restore to a New Volume')
    submit_label = _('Restore')
    suffix = 'restored'


class RollBack(_Order):
    page_title = _('Confirm Roll Back')
    submit_label = _('Roll Back')
    form_class = forms.RollBackForm
    body = 'storm/snapshots/_roll_back.html'
    dangerous = True

    def load(self, **ids: str) -> dict[str, Any]:
        loaded = super().load(**ids)
        self.volumes = bindings.family(self, self.binding)
        # Otherwise either of the two may be the one that is meant.
        if self.snapshot['binding_id'] == self.binding['id']:
            self.initial = {'binding_id': self.binding['id']}
        return loaded

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | {'volumes': self.volumes}

    def act(self, form: forms.RollBackForm) -> tuple[str, str]:
        binding = self.storm.snapshots.rollback(
            self.snapshot['id'], binding_id=form.cleaned_data['binding_id']
        )
        return (
            _('Rolling back "%s".') % cells.volume_name(binding),
            bindings.tab_url(binding['id'], 'snapshots'),
        )


class Delete(_Order):
    page_title = _('Confirm Delete Snapshot')
    submit_label = _('Delete Snapshot')
    body = 'storm/snapshots/_delete.html'
    dangerous = True

    def act(self, form: dialogs.Form) -> tuple[str, str]:
        self.storm.snapshots.delete(self.snapshot['id'])
        return self.done(_('Deleting snapshot "%s".') % self.snapshot['name'])
