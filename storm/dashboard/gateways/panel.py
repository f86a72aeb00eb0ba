from django.utils.translation import gettext_lazy as _
import horizon

from storm.dashboard import access


class Gateways(horizon.Panel):
    name = _('Gateways')
    slug = 'storm_gateways'
    permissions = access.IN_CATALOG
    policy_rules = access.rules('gateway:list')
