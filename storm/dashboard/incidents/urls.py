from django import urls

from storm.dashboard.incidents import views

urlpatterns = [
    urls.path(route, view.as_view(), name=name)
    for name, route, view in (
        ('index', '', views.Index),
        ('detail', '<item_id>/', views.Detail),
        ('restore', '<incident_id>/restore/', views.Restore),
        ('release', '<incident_id>/release/', views.Release),
        ('dismiss', '<incident_id>/dismiss/', views.Dismiss),
    )
]
