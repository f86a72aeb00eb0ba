from django.utils.translation import gettext_lazy as _
import horizon

from storm.dashboard import access


class Events(horizon.Panel):
    name = _('Events')
    slug = 'storm_events'
    permissions = access.IN_CATALOG
    policy_rules = access.rules('event:list')
