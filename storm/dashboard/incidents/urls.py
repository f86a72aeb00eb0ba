from django import urls
from horizon import views

urlpatterns = [
    urls.path(
        '',
        views.HorizonTemplateView.as_view(template_name='base.html'),
        name='index',
    )
]
