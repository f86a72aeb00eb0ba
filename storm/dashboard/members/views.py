from django.utils.translation import gettext_lazy as _

from storm.client import members
from storm.dashboard import dialogs
from storm.dashboard.copies import views as copies


class _Order(copies.Order):
    tab = 'members'

    @property
    def members(self) -> members.Members:
        return self.storm.dispersal


class Verify(_Order):
    page_title = submit_label = _('Verify Members')
    body = 'storm/members/_verify.html'

    def act(self, form: dialogs.Form) -> tuple[str, str]:
        self.members.verify(self.binding_id)
        return self.done(_('Verifying the members.'))


class Rebuild(_Order, copies.Rebuild):
    page_title = _('Confirm Rebuild Member')
    submit_label = _('Rebuild Member')
    body = 'storm/members/_rebuild.html'


class Replace(_Order, copies.Replace):
    page_title = _('Confirm Replace Member')
    submit_label = _('Replace Member')
    body = 'storm/members/_replace.html'
