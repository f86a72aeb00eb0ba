"""Text fields that give back what they were given."""

import html
import re
from typing import Any

from django import forms
from django.utils import safestring


class _Exact(forms.Widget):
    """Horizon's escaping would alter ``{$``, and so what is saved."""

    def build_attrs(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return super().build_attrs(*args, **kwargs) | {'ng-non-bindable': True}

    def format_value(self, value: str | None) -> str | None:
        return safestring.mark_safe(html.escape(value)) if value else None


class Input(_Exact, forms.TextInput):
    pass


class Textarea(_Exact, forms.Textarea):
    pass


class _Text(forms.CharField):
    #: Whether the page offers to load it from a file.
    from_file = False

    def has_changed(self, initial: str | None, data: str | None) -> bool:
        """What a browser does to the ends of lines is not an edit."""
        return super().has_changed(self.to_python(initial), data)


class Line(_Text):
    widget = Input

    def to_python(self, value: str | None) -> str:
        return re.sub('[\r\n]', '', super().to_python(value))


class Lines(_Text):
    def __init__(self, *, rows: int, **options: Any) -> None:
        widget = Textarea({'rows': rows})
        super().__init__(widget=widget, strip=False, **options)

    def to_python(self, value: str | None) -> str:
        return re.sub('\r\n?', '\n', super().to_python(value))
