from django.utils.translation import gettext_lazy as _

from storm import client
from storm.dashboard.copies import tables as copies


class Verify(copies.Verify):
    name = 'verify_members'
    verbose_name = _('Verify Members')


class Rebuild(copies.Rebuild):
    name = 'rebuild_member'
    verbose_name = _('Rebuild Member')


class Replace(copies.Replace):
    name = 'replace_member'
    verbose_name = _('Replace Member')

    def applies(self, datum: client.Document) -> bool:
        """A further member can take the place of the original too."""
        return self.is_staying(datum)


class Members(copies.Copies):
    class Meta:
        name = 'members'
        verbose_name = _('Members')
        table_actions = (Verify,)
        row_actions = (Replace, Rebuild)
