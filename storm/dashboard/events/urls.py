from django import urls

from storm.dashboard.events import views

urlpatterns = [
    urls.path('', views.Index.as_view(), name='index'),
    urls.path('<item_id>/', views.Detail.as_view(), name='detail'),
]
