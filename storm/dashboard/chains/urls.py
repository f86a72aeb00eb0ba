from django import urls

from storm.dashboard.chains import views as chains
from storm.dashboard.copies import views as copies
from storm.dashboard.members import views as members
from storm.dashboard.snapshots import views as snapshots
from storm.dashboard.volumes import views as volumes

_COPY = 'volumes/<binding_id>/copies/<member_id>'
_MEMBERS = 'volumes/<binding_id>/members'
_MEMBER = f'{_MEMBERS}/<member_id>'
_SNAPSHOTS = 'volumes/<binding_id>/snapshots'
_SNAPSHOT = f'{_SNAPSHOTS}/<snapshot_id>'

urlpatterns = [
    urls.path(route, view.as_view(), name=name)
    for name, route, view in (
        ('index', '', chains.Index),
        ('create', 'create/', chains.Create),
        ('join', 'join/<volume_id>/', volumes.Join),
        ('volume', 'volumes/<item_id>/', volumes.Detail),
        ('remove', 'volumes/<binding_id>/remove/', volumes.Remove),
        ('verify', 'volumes/<binding_id>/verify/', copies.Verify),
        ('rebuild', f'{_COPY}/rebuild/', copies.Rebuild),
        ('replace', f'{_COPY}/replace/', copies.Replace),
        ('choose', f'{_COPY}/choose/', copies.Choose),
        ('verify_members', f'{_MEMBERS}/verify/', members.Verify),
        ('rebuild_member', f'{_MEMBER}/rebuild/', members.Rebuild),
        ('replace_member', f'{_MEMBER}/replace/', members.Replace),
        ('take_snapshot', f'{_SNAPSHOTS}/take/', snapshots.Take),
        ('clone_snapshot', f'{_SNAPSHOT}/clone/', snapshots.Clone),
        ('restore_snapshot', f'{_SNAPSHOT}/restore/', snapshots.Restore),
        ('roll_back', f'{_SNAPSHOT}/roll-back/', snapshots.RollBack),
        ('delete_snapshot', f'{_SNAPSHOT}/delete/', snapshots.Delete),
        ('detail', '<item_id>/', chains.Detail),
        ('edit', '<chain_id>/edit/', chains.Edit),
        ('delete', '<chain_id>/delete/', chains.Delete),
        ('add', '<chain_id>/add/', volumes.Add),
    )
]
