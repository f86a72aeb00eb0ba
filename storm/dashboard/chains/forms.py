"""The form in which a chain is created or edited."""

from collections.abc import Sequence
import dataclasses
from typing import Any, Self

from django import forms
from django import http
from django.core import exceptions
from django.core import signing
from django.utils import text as django_text
from django.utils.translation import gettext_lazy as _

from storm import client
from storm.client import losses
from storm.dashboard import dialogs
from storm.dashboard import fields
from storm.dashboard import text
from storm.dashboard.chains import options

MODES = (
    ('active', _('Active')),
    ('passive', _('Passive')),
    ('forward', _('Forward')),
)
BLANK = {'name': '', 'description': '', 'mode': 'active', 'services': []}
_LOSSES = {
    losses.Loss.ALL_COPIES: _(
        'The copies of every volume will be deleted, leaving the original.'
    ),
    losses.Loss.A_COPY: _('One copy of every volume will be deleted.'),
    losses.Loss.COPIED_FILES: _(
        'The copies will no longer keep the files that “only” leaves out.'
    ),
    losses.Loss.SNAPSHOTS: _('The older snapshots will be deleted.'),
}


@dataclasses.dataclass
class Start:
    """What a form was made from. It travels in the page.

    So an edit can be told from what somebody else has changed meanwhile, and
    the form can be shown again with all that was typed while StorM is down.
    """

    types: list[client.Document]
    chain: client.Document
    in_use: bool = False
    #: The losses that the form last warned of.
    warned: Sequence[str] = ()

    def seal(self) -> str:
        return signing.dumps(vars(self), salt=__name__, compress=True)

    @classmethod
    def unseal(cls, sealed: str) -> Self:
        try:
            return cls(**signing.loads(sealed, salt=__name__))
        except signing.BadSignature as error:
            raise exceptions.BadRequest(
                'not a form of this Horizon'
            ) from error


class ChainForm(dialogs.Form):
    data: http.QueryDict

    name = fields.Line(label=_('Name'), max_length=255)
    description = fields.Line(label=_('Description'), required=False)
    mode = forms.ChoiceField(
        label=_('Mode'),
        choices=MODES,
        help_text=_(
            'Active suits nearly every chain. The other modes pass the '
            'session of the host through, if the operator allows that.'
        ),
    )
    understood = forms.BooleanField(
        label=_('I understand, and want this'), required=False
    )

    def __init__(self, start: Start, data: http.QueryDict | None) -> None:
        super().__init__(data, initial=start.chain)
        self.start = start
        #: What saving it would delete, once it has been sent.
        self.warnings_of_loss: list[str] = []
        self.fields['mode'].disabled = start.in_use
        before = {s['name']: s['options'] for s in start.chain['services']}
        kinds = {name: _unknown_type(name) for name in before}
        kinds |= {k['name']: k for k in start.types if k['available']}
        order = list(before) if data is None else data.getlist('services')
        cards = {
            name: options.ServiceForm(
                kind,
                before.get(name),
                start.in_use,
                data if name in order else None,
            )
            for name, kind in kinds.items()
        }
        #: The chosen services in their order, and the rest.
        self.stack = [cards.pop(name) for name in order if name in cards]
        self.shelf = list(cards.values())
        self.offers = sorted(
            self.stack + self.shelf,
            key=lambda card: (card.rank(), card.kind['name']),
        )

    def clean(self) -> None:
        if not all(card.is_valid() for card in self.stack):
            self._point_below()

    def accepts(self, lost: Sequence[losses.Loss]) -> bool:
        """Tell whether each loss has been shown and confirmed, or else ask."""
        shown, self.start.warned = self.start.warned, lost
        self.warnings_of_loss = [_LOSSES[each] for each in lost]
        confirmed = shown if self.cleaned_data['understood'] else ()
        if {*lost} <= {*confirmed}:
            return True
        self.data = self.data.copy()
        self.data.pop('understood', None)
        self.add_error('understood', _('Confirm this, or cancel.'))
        return False

    def wanted(self) -> client.Document:
        """Give the chain. What was not edited stays to the byte."""
        edited = BLANK.keys() & self.changed_data
        return (
            self.start.chain
            | {name: self.cleaned_data[name] for name in edited}
            | {'services': [card.service() for card in self.stack]}
        )

    def changes_to(self, now: client.Document) -> client.Document | None:
        """Give the edited fields, or None if somebody else has edited one.

        The form then says so, and saving it again replaces their change.
        """
        before = self.start.chain
        changes = {k: v for k, v in self.wanted().items() if v != before[k]}
        clashes = [
            key
            for key in changes
            if now[key] not in (before[key], changes[key])
        ]
        for key in clashes:
            before[key] = now[key]
            self.add_error(None, _clash(key, now[key]))
        return None if clashes else changes

    def refuse(self, error: client.errors.ClientError) -> None:
        match getattr(error, 'place', ()):
            case ('chain', 'services', position, *_):
                self.stack[int(position)].refuse(error)
                self._point_below()
            case _:
                super().refuse(error)

    def _point_below(self) -> None:
        self.add_error(None, _('A service needs correcting, as marked below.'))


def _unknown_type(name: str) -> client.Document:
    """Stand in for a type that is not listed, whose service must stay."""
    return {
        'name': name,
        'description': '',
        'options': [],
        'formats': False,
        'transforms': False,
    }


def _clash(key: str, value: Any) -> str:
    if key == 'services':
        value = ' → '.join(map(_summary, value))
    return _(
        'Somebody else has meanwhile changed the %(field)s to “%(value)s”. '
        'Nothing was saved. Save again to replace their change, or cancel.'
    ) % {'field': key, 'value': text.plain(value)}


def _summary(service: client.Document) -> str:
    pairs = [
        f'{name}={django_text.Truncator(value).chars(40)}'
        for name, values in service['options'].items()
        for value in values
    ]
    return ', '.join([service['name'], *pairs])
