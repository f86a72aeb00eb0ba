"""/v1/service-types"""

import webob

from storm.api import request
from storm.api import views
from storm.model import catalogue
from storm.policies import service_type as rules


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    kinds = [views.service_type(kind) for kind in catalogue.SERVICE_TYPES]
    return request.ok(service_types=kinds, links=[])


def show(req: request.Request, name: str) -> webob.Response:
    req.authorize(rules.SHOW)
    return request.ok(
        service_type=views.service_type(catalogue.BUILT_IN[name])
    )
