"""Adding a volume to a chain, and taking it out."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from storm import client
from storm.dashboard import dialogs
from storm.dashboard import text


class AddForm(dialogs.Form):
    """Where one of the two lists has been chosen from already, it is fixed."""

    chain_id = forms.ChoiceField(label=_('Chain'))
    volume = forms.ChoiceField(label=_('Volume'))
    adopt = forms.BooleanField(
        label=_('Adopt'),
        required=False,
        help_text=_('Take the data as it is, and format nothing.'),
        widget=forms.CheckboxInput(
            {
                'class': 'switchable',
                'data-slug': 'adopt',
                'data-hide-on-checked': 'false',
            }
        ),
    )
    # Horizon's log of operations leaves out a field of this name.
    password = forms.CharField(
        label=_('Passphrase'),
        required=False,
        strip=False,
        help_text=_('Not needed if StorM has kept the key of the volume.'),
        widget=forms.PasswordInput(
            {
                'autocomplete': 'new-password',
                'class': 'switched',
                'data-switch-on': 'adopt',
            }
        ),
    )
    force = forms.BooleanField(
        label=_('Force'),
        required=False,
        help_text=_(
            'Adopt it although it was last written through other services, '
            'or is a stale copy.'
        ),
        widget=forms.CheckboxInput(
            {'class': 'switched', 'data-switch-on': 'adopt'}
        ),
    )

    def __init__(
        self, chains: dict[str, str], volumes: dict[str, str], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        for name, offered, prompt in (
            ('chain_id', chains, _('Select a chain')),
            ('volume', volumes, _('Select a volume')),
        ):
            field = self.fields[name]
            field.disabled = name in self.initial
            field.choices = [
                ('', prompt if offered else _('None available')),
                *((key, text.plain(label)) for key, label in offered.items()),
            ]

    def adoption(self) -> dict[str, Any]:
        """Give the call's options. Hidden fields do not count."""
        data = self.cleaned_data
        if not data['adopt']:
            return {}
        passphrase = data['password'].encode() or None
        return {
            'adopt': True,
            'passphrase': passphrase,
            'force': data['force'],
        }


class RemoveForm(dialogs.Form):
    """``ask`` tells whether anything depends on the disposition."""

    disposition = forms.ChoiceField(
        label=_('What becomes of the data'),
        choices=(
            ('keep', _('Keep the data')),
            ('destroy', _('Destroy the data')),
        ),
        initial='keep',
        widget=forms.RadioSelect,
    )
    understood = forms.BooleanField(
        label=_('I understand that the data is lost for good'), required=False
    )

    def __init__(self, ask: bool, clone: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not ask:
            self.fields.clear()
        elif clone:
            field = self.fields['disposition']
            field.choices, field.initial = field.choices[1:], 'destroy'
        elif self.data.get('disposition') == 'abandon':
            self._offer_to_abandon()

    def clean(self) -> None:
        data = self.cleaned_data
        if (
            data.get('disposition', 'keep') != 'keep'
            and not data['understood']
        ):
            self.add_error('understood', _('Confirm this, or cancel.'))

    def refuse(self, error: client.errors.ClientError) -> None:
        super().refuse(error)
        key_missing = getattr(error, 'code', '') == 'storm.binding.key_missing'
        if key_missing and self.fields:
            self._offer_to_abandon()

    def _offer_to_abandon(self) -> None:
        field = self.fields['disposition']
        choices = dict(field.choices) | {'abandon': _('Abandon the data')}
        field.choices = list(choices.items())
