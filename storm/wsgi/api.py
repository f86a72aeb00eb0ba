"""``storm.wsgi.api:application``, for uWSGI, gunicorn or mod_wsgi."""

from storm import conf
from storm.cmd import api
from storm.common import service

_conf = conf.new()
service.configure(_conf, [])

application = api.load(_conf)
