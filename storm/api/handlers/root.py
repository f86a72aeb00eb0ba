"""Version discovery and the health check, which need no token."""

from typing import Any

import webob

from storm import db
from storm.api import microversion
from storm.api import request


def index(req: request.Request) -> webob.Response:
    return request.ok(versions=[_version(req)])


def show(req: request.Request) -> webob.Response:
    return request.ok(version=_version(req))


def health(req: request.Request) -> webob.Response:
    """Check the database alone: the API can answer without the rest."""
    db.schema.version(req.database)
    return request.ok(status='ok')


def _version(req: request.Request) -> dict[str, Any]:
    return {
        'id': 'v1.0',
        'status': 'CURRENT',
        'min_version': microversion.VERSIONS[0],
        'max_version': microversion.VERSIONS[-1],
        'links': [{'rel': 'self', 'href': f'{req.root_url}/v1'}],
    }
