from django.utils.translation import gettext_lazy as _
import horizon

from storm.dashboard import access


class Incidents(horizon.Panel):
    name = _('Incidents')
    slug = 'storm_incidents'
    permissions = access.IN_CATALOG
    policy_rules = access.rules('incident:list')
