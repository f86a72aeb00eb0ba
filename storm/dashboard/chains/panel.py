from django.utils.translation import gettext_lazy as _
import horizon

from storm.dashboard import access


class Chains(horizon.Panel):
    name = _('Chains')
    slug = 'storm_chains'
    permissions = access.IN_CATALOG
    policy_rules = access.rules('chain:list')
