"""What the modal dialogs share."""

from typing import Any

from django import forms as django_forms
from django import http
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from horizon import forms
from horizon import messages
from horizon.utils import functions

from storm import client
from storm.dashboard import api
from storm.dashboard import pages
from storm.dashboard import text

#: The API's refusals suggest the CLI's options. These are the dialogs' own.
_OPTIONS = {
    '--keep-data': _('Keep the data'),
    '--destroy-data': _('Destroy the data'),
    '--abandon-data': _('Abandon the data'),
    '--adopt': _('Adopt'),
    '--force': _('Force'),
    '--key-file': _('Passphrase'),
}


class Form(django_forms.Form):
    required_css_class = 'required'

    def refuse(self, error: client.errors.ClientError) -> None:
        """Show the API's refusal beside the field that it is about."""
        place = getattr(error, 'place', ())
        field = self.field_at(place)
        if field:
            # Beside the field, there is no need to say which it is.
            where = '.'.join(place)
            said = text.sentence(str(error).removeprefix(f'{where}: '))
        else:
            said = api.explain(error)
        for option, label in _OPTIONS.items():
            said = said.replace(option, f'“{label}”')
        self.add_error(field, said)

    def field_at(self, place: tuple[str, ...]) -> str | None:
        return next((name for name in place[1:2] if name in self.fields), None)


class Confirmation(Form):
    """A form that is taken only with a tick beside its ``loss``."""

    # Horizon hides a checkbox, so a browser would refuse without a word.
    use_required_attribute = False
    loss: str

    understood = django_forms.BooleanField(
        error_messages={'required': _('Confirm this, or cancel.')}
    )

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.fields['understood'].label = self.loss


class Dialog(pages.Connected, forms.ModalFormView):
    template_name = 'storm/dialog.html'
    form_class: type[Form] = Form
    #: The template of what it says.
    body: str
    #: Whether its button is red.
    dangerous = False

    def load(self, **ids: str) -> dict[str, Any]:
        """Fetch what the dialog is about, and give it to the template."""
        return {}

    def act(self, form: Any) -> tuple[str, str] | None:
        """Give what to tell and where to go, or None to show the form."""
        raise NotImplementedError

    def dispatch(self, request: http.HttpRequest, **ids: str) -> Any:
        timezone.activate(functions.get_timezone(request))
        try:
            self._loaded = self.load(**ids)
        except client.errors.ClientError as error:
            self._loaded = {'trouble': api.explain(error)}
            return self.form_invalid(Form())
        return super().dispatch(request, **ids)

    def get_form(self, form_class: None = None) -> Form:
        return self.form_class(**self.get_form_kwargs())

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(**kwargs) | {
            'body': self.body,
            'dangerous': self.dangerous,
            'submit_url': self.request.get_full_path(),
            'cancel_url': self.request.horizon['panel'].get_absolute_url(),
            **self._loaded,
        }

    def form_invalid(self, form: Form) -> Any:
        return self.render_to_response(self.get_context_data(form=form))

    def form_valid(self, form: Form) -> Any:
        try:
            outcome = self.act(form)
        except client.errors.ClientError as error:
            form.refuse(error)
            outcome = None
        if outcome is None:
            return self.form_invalid(form)
        message, url = outcome
        messages.success(self.request, text.plain(message))
        return http.HttpResponseRedirect(url)
