"""/v1/gateways: the hosts that steer chains, asked afresh each time."""

import webob

from storm import db
from storm.api import request
from storm.api import views
from storm.policies import gateway as rules


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    gateways = req.backend.conductor.get_gateways()
    with req.database.read() as tx:
        return request.ok(
            gateways=[
                views.gateway(
                    each,
                    db.chains.list(tx, gateway_host=each.host, plugin_id=None),
                )
                for each in gateways
            ]
        )
