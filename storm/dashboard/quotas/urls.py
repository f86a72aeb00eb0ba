from django import urls

from storm.dashboard.quotas import views

urlpatterns = [
    urls.path('', views.Index.as_view(), name='index'),
    urls.path('<project_id>/edit/', views.Edit.as_view(), name='edit'),
    urls.path('<project_id>/reset/', views.Reset.as_view(), name='reset'),
]
