from django import urls

from storm.dashboard.chains import views as chains
from storm.dashboard.copies import views as copies
from storm.dashboard.volumes import views as volumes

_COPY = 'volumes/<binding_id>/copies/<member_id>'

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
        ('detail', '<item_id>/', chains.Detail),
        ('edit', '<chain_id>/edit/', chains.Edit),
        ('delete', '<chain_id>/delete/', chains.Delete),
        ('add', '<chain_id>/add/', volumes.Add),
    )
]
