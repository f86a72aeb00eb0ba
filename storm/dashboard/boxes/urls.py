from django import urls

from storm.dashboard.boxes import views

urlpatterns = [urls.path('', views.Index.as_view(), name='index')]
