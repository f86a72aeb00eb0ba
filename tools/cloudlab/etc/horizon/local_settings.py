ALLOWED_HOSTS = ['*']
SECRET_KEY = 'the lab keeps no real secrets...'
OPENSTACK_KEYSTONE_URL = '{{ lab.ENDPOINTS["identity"] }}'
OPENSTACK_NEUTRON_NETWORK = {'enable_router': False}

# Files, so that a login outlasts a restart.
SESSION_ENGINE = 'django.contrib.sessions.backends.file'
SESSION_TIMEOUT = 86400
CACHES = {
    'default': {'BACKEND': 'django.core.cache.backends.locmem.LocMemCache'}
}

STATIC_ROOT = '{{ lab.DATA }}/horizon/static'
COMPRESS_OFFLINE = True
# Each theme takes seconds to compile.
AVAILABLE_THEMES = [('default', 'Default', 'themes/default')]

LOGGING = {
    'version': 1,
    'disable_existing_loggers': False,
    'formatters': {
        'oslo': {'format': '%(asctime)s %(levelname)s %(name)s %(message)s'}
    },
    'handlers': {
        'stderr': {'class': 'logging.StreamHandler', 'formatter': 'oslo'}
    },
    'root': {'handlers': ['stderr'], 'level': 'WARNING'},
}
