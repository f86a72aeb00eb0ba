from django.utils.translation import gettext_lazy as _
import horizon

from storm.dashboard import access
from storm.dashboard.volumes import cinder


class Chains(horizon.Panel):
    name = _('Chains')
    slug = 'storm_chains'
    permissions = access.IN_CATALOG
    policy_rules = access.rules('chain:list')

    def __init__(self) -> None:
        super().__init__()
        cinder.extend_volumes_table()
