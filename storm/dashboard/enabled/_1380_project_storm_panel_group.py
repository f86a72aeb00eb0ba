"""The project's panel group, and what all of StorM's panels need."""

from django.utils.translation import gettext_lazy as _

from storm.client import errors

PANEL_GROUP = 'storm'
PANEL_GROUP_NAME = _('Storage Services')
PANEL_GROUP_DASHBOARD = 'project'

ADD_INSTALLED_APPS = ['storm.dashboard']
ADD_JS_FILES = ['storm/live.js', 'storm/stack.js']
ADD_SCSS_FILES = ['storm/storm.scss']
ADD_EXCEPTIONS = {
    'not_found': (errors.NotFound,),
    'recoverable': (errors.ClientError,),
}
