"""What StorM adds to Horizon's own Volumes panel.

None of it asks StorM anything until it is clicked, so those pages are as
quick as ever, whether StorM answers or not.
"""

from typing import Any

from django import http
from django.utils.translation import gettext_lazy as _
from horizon import tables
from horizon import tabs
from openstack_dashboard import policy
from openstack_dashboard.dashboards.project.volumes import tables as volumes

from storm import client
from storm.client import path
from storm.dashboard import access
from storm.dashboard import api
from storm.dashboard import drawing
from storm.dashboard import pages

#: The property that marks the copies, witnesses and members which StorM keeps.
_MEMBER = 'storm_role'


def may_join(volume: Any) -> bool:
    return volume.status == 'available' and _MEMBER not in volume.metadata


class AddToChain(tables.LinkAction):
    name = 'storm_join'
    verbose_name = _('Add to Chain')
    url = 'horizon:project:storm_chains:join'
    classes = ('ajax-modal',)
    policy_rules = access.rules('binding:create')

    def allowed(self, request: http.HttpRequest, volume: Any) -> bool:
        return request.user.has_perms(access.IN_CATALOG) and may_join(volume)


def extend_volumes_table() -> None:
    """Horizon has a setting for further tabs, but none for further actions."""
    table = volumes.VolumesTable
    if AddToChain.name in table.base_actions:
        return
    table.base_actions[AddToChain.name] = AddToChain()
    actions = list(table._meta.row_actions)
    # The first is the row's button, and the last ones are for deleting.
    actions.insert(len(actions) // 2 or 1, AddToChain)
    table._meta.row_actions = tuple(actions)


class ChainTab(pages.Connected, tabs.Tab):
    name = _('Chain')
    slug = 'storm_chain'
    template_name = 'storm/volumes/_cinder_tab.html'
    preload = False
    permissions = access.IN_CATALOG
    policy_rules = access.rules('binding:list')

    def get_context_data(self, request: http.HttpRequest) -> dict[str, Any]:
        try:
            return self._read(self.tab_group.kwargs['volume'])
        except client.errors.ClientError as error:
            return {'trouble': api.explain(error)}

    def _read(self, volume: Any) -> dict[str, Any]:
        request, storm = self.request, self.storm
        for binding in storm.bindings.list(volume_id=volume.id):
            chain = storm.chains.get(binding['chain_id'])
            drawn = drawing.of(request, path.read(storm, chain, binding))
            return {'binding': binding, 'chain': chain, 'drawing': drawn}
        allowed = policy.check(AddToChain.policy_rules, request)
        return {'volume': volume, 'may_join': allowed and may_join(volume)}
