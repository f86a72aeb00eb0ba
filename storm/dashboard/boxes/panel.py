from django.utils.translation import gettext_lazy as _
import horizon

from storm.dashboard import access


class Boxes(horizon.Panel):
    name = _('Middle-boxes')
    slug = 'storm_boxes'
    permissions = access.IN_CATALOG
    policy_rules = access.rules('all_projects')
