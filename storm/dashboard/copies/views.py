from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from storm.client import members
from storm.dashboard import bindings
from storm.dashboard import cells
from storm.dashboard import cloud
from storm.dashboard import dialogs


class Order(dialogs.Dialog):
    tab = 'copies'

    @property
    def members(self) -> members.Members:
        return self.storm.replication

    def load(self, **ids: str) -> dict[str, Any]:
        binding = bindings.own(self, ids['binding_id'])
        self.binding_id = binding['id']
        if 'member_id' not in ids:
            return {'binding': binding}
        member = self.members.find(binding['id'], ids['member_id'])
        self.member = cloud.renamed(self.request, member)
        return {'binding': binding, 'member': self.member}

    def done(self, message: str) -> tuple[str, str]:
        return message, bindings.tab_url(self.binding_id, self.tab)


class Verify(Order):
    page_title = submit_label = _('Verify Copies')
    body = 'storm/copies/_verify.html'

    def act(self, form: dialogs.Form) -> tuple[str, str]:
        self.members.verify(self.binding_id)
        return self.done(_('Comparing the copies.'))


class Rebuild(Order):
    page_title = _('Confirm Rebuild Copy')
    submit_label = _('Rebuild Copy')
    body = 'storm/copies/_rebuild.html'
    dangerous = True

    def act(self, form: dialogs.Form) -> tuple[str, str]:
        self.members.rebuild(self.binding_id, self.member['id'])
        return self.done(
            _('Rebuilding "%s".') % cells.volume_name(self.member)
        )


class Replace(Order):
    page_title = _('Confirm Replace')
    submit_label = _('Replace')
    body = 'storm/copies/_replace.html'
    dangerous = True

    def act(self, form: dialogs.Form) -> tuple[str, str]:
        self.members.replace(self.binding_id, self.member['id'])
        return self.done(_('Replacing "%s".') % cells.volume_name(self.member))


class ChooseForm(dialogs.Confirmation):
    loss = _('I understand that writes which it lacks are lost for good')

    force = forms.BooleanField(
        label=_('Force'),
        required=False,
        help_text=_('Choose it although a verification has outvoted it.'),
    )


class Choose(Order):
    page_title = _('Confirm Declare Current')
    submit_label = _('Declare Current')
    form_class = ChooseForm
    body = 'storm/copies/_choose.html'
    dangerous = True

    def get_form(self, form_class: None = None) -> dialogs.Form:
        form = super().get_form()
        if not self.member['differs']:
            del form.fields['force']
        return form

    def act(self, form: ChooseForm) -> tuple[str, str]:
        force = form.cleaned_data.get('force', False)
        self.storm.replication.choose(
            self.binding_id, self.member['id'], force=force
        )
        name = cells.volume_name(self.member)
        return self.done(_('Declaring "%s" current.') % name)
