from django.utils.translation import gettext_lazy as _

PANEL_GROUP = 'storm'
PANEL_GROUP_NAME = _('Storage Services')
PANEL_GROUP_DASHBOARD = 'admin'
