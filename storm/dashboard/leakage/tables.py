from django.utils.translation import gettext_lazy as _
from horizon import tables as horizon_tables

from storm import client
from storm.client import leakage
from storm.dashboard import tables


class _Share(horizon_tables.Column):
    def __init__(self, field: str, label: str) -> None:
        super().__init__(field, verbose_name=label, sortable=False)

    def get_raw_data(self, datum: client.Document) -> str | None:
        share = datum[self.transform]
        return None if share is None else leakage.percent(share)


class Leaks(tables.Table):
    captured = horizon_tables.Column(
        'captured', verbose_name=_('Members Captured'), sortable=False
    )
    blocks = _Share('blocks', _('Blocks'))
    worst_blocks = _Share('worst_blocks', _('Blocks, at Worst'))
    files = _Share('files', _('Whole Files'))
    model_files = _Share('model_files', _('Whole Files, by the Model'))
    bytes = _Share('bytes', _('Their Bytes'))
    model_bytes = _Share('model_bytes', _('Their Bytes, by the Model'))

    class Meta:
        name = 'leaks'
        verbose_name = _('Leakage')
        footer = False

    def get_object_id(self, datum: client.Document) -> str:
        return str(datum['captured'])
