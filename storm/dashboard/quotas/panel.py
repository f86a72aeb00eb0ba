from django.utils.translation import gettext_lazy as _
import horizon

from storm.dashboard import access


class Quotas(horizon.Panel):
    name = _('Quotas')
    slug = 'storm_quotas'
    permissions = access.IN_CATALOG
    policy_rules = access.rules('project:update_quotas')
