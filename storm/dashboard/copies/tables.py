from django import http
from django.template import defaultfilters
from django.template import loader
from django.utils.translation import gettext_lazy as _
from horizon import tables as horizon_tables

from storm import client
from storm.client import path
from storm.dashboard import access
from storm.dashboard import cells
from storm.dashboard import cloud
from storm.dashboard import tables
from storm.dashboard import text

_ROLES = 'original', 'copy', 'member', 'witness'


def rows(
    request: http.HttpRequest, binding: client.Document, whole: client.Document
) -> list[client.Document]:
    """Give the members of a replication or a dispersal, as a table's rows."""
    members = sorted(whole['members'], key=lambda m: _ROLES.index(m['role']))
    return [
        member
        | {
            'store': path.store(
                cloud.renamed(request, member),
                dispersed=path.has_members(binding),
            ),
            'binding_id': binding['id'],
            'whole': whole,
        }
        for member in members
    ]


def _served(row: client.Document) -> bool:
    return row['whole']['health'] in ('healthy', 'degraded')


class Verify(tables.DialogLink):
    name = 'verify'
    verbose_name = _('Verify Copies')
    icon = 'check-double'
    policy_rules = access.rules('replication:verify')

    def applies(self, datum: client.Document) -> bool:
        return any(map(_served, self.table.data))

    def get_link_url(self, datum: None = None) -> str:
        return cells.chain_url(self.name, self.table.kwargs['item']['id'])


class _Order(tables.DialogLink):
    def get_link_url(self, datum: client.Document) -> str:
        return cells.chain_url(self.name, datum['binding_id'], datum['id'])


class Rebuild(_Order):
    name = 'rebuild'
    verbose_name = _('Rebuild Copy')
    policy_rules = access.rules('replication:rebuild')

    def applies(self, datum: client.Document) -> bool:
        usable = datum['role'] != 'witness' and not datum['lost']
        staying = datum['role'] == 'original' or datum['stage'] == 'active'
        return usable and staying and _served(datum)


class Replace(_Order):
    name = 'replace'
    verbose_name = _('Replace')
    policy_rules = access.rules('replication:replace')

    def applies(self, datum: client.Document) -> bool:
        return datum['role'] != 'original' and self.is_staying(datum)

    def is_staying(self, datum: client.Document) -> bool:
        staying = datum['stage'] == 'active' and not datum['replace_ordered']
        return staying and _served(datum)


class Choose(_Order):
    name = 'choose'
    verbose_name = _('Declare Current')
    action_type = 'danger'
    policy_rules = access.rules('replication:choose')

    def applies(self, datum: client.Document) -> bool:
        whole = not (datum['lost'] or datum['partial'])
        is_copy = datum['role'] != 'witness'
        return is_copy and whole and datum['whole']['may_choose']


def _name(row: client.Document) -> str | None:
    return text.exact(row['store'].name)


def _role(row: client.Document) -> str:
    roles = {
        'original': _('Original'),
        'copy': _('Partial copy') if row['partial'] else _('Copy'),
        'member': _('Member'),
        'witness': _('Witness'),
    }
    return roles[row['role']]


def _state(row: client.Document) -> str:
    ordered = None
    if row['replace_ordered']:
        ordered = _('It is to be replaced.')
    elif row['rebuild_ordered']:
        ordered = _('It is to be rebuilt.')
    return cells.status(row['store']) + cells.note(ordered)


def _progress(row: client.Document) -> str | None:
    percent = row['store'].percent
    if percent is None:
        # A store counts for all of its members together.
        left = row['whole'].get('bytes_to_move')
        if left and row['store'].state in ('rebuilding', 'retiring'):
            return _('%s left') % defaultfilters.filesizeformat(left)
        return None
    context = {'percent': percent, 'left': row['bytes_left']}
    return loader.render_to_string('storm/_progress.html', context)


def _in_sync_since(row: client.Document) -> str | None:
    return row['synced_at'] if row['state'] == 'in-sync' else None


class Copies(tables.Table):
    name = horizon_tables.Column(_name, verbose_name=_('Volume'))
    role = horizon_tables.Column(_role, verbose_name=_('Role'))
    backend = tables.Word('backend', verbose_name=_('Back End'))
    state = horizon_tables.Column(_state, verbose_name=_('State'))
    progress = horizon_tables.Column(_progress, verbose_name=_('Rebuild'))
    synced = tables.Time(_in_sync_since, verbose_name=_('In Sync Since'))

    class Meta:
        name = 'copies'
        verbose_name = _('Copies')
        table_actions = (Verify,)
        row_actions = (Rebuild, Replace, Choose)
