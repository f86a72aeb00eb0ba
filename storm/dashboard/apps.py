"""The Django application."""

import pathlib

from django import apps
from django.conf import settings

from storm.client.transport import SERVICE_TYPE

DEFAULT_POLICY = pathlib.Path(__file__).parent / 'conf/default_policy.yaml'


class Config(apps.AppConfig):
    name = 'storm.dashboard'
    label = 'storm_dashboard'

    def ready(self) -> None:
        # With no policy for a service, Horizon offers everybody everything.
        settings.POLICY_FILES.setdefault(SERVICE_TYPE, 'storm_policy.yaml')
        settings.DEFAULT_POLICY_FILES.setdefault(
            SERVICE_TYPE, str(DEFAULT_POLICY)
        )
