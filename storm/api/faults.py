"""The one error format, and the one map from failures to HTTP statuses."""

import http
import logging
import re
import sqlite3

from oslo_db import exception as db_errors
import sqlalchemy as sa
import webob

from storm.drivers import errors as driver_errors
from storm.model import errors

LOG = logging.getLogger(__name__)


class Unauthorized(errors.StormError):
    code = 'storm.unauthorized'

    def __init__(self) -> None:
        super().__init__('the request needs a valid token in X-Auth-Token')


class MethodNotAllowed(errors.StormError):
    code = 'storm.method_not_allowed'

    def __init__(self, allowed: list[str]) -> None:
        self.allowed = ', '.join(allowed)
        super().__init__(f'this URL takes only {self.allowed}')


class UnknownVersion(errors.StormError):
    code = 'storm.unknown_version'


class TooLarge(errors.StormError):
    code = 'storm.too_large'


class NotJSON(errors.StormError):
    code = 'storm.unsupported_media_type'


_STATUSES = (
    (errors.Invalid, 400),
    (Unauthorized, 401),
    (errors.Forbidden, 403),
    (errors.NotFound, 404),
    (MethodNotAllowed, 405),
    (UnknownVersion, 406),
    (errors.Conflict, 409),
    (TooLarge, 413),
    (NotJSON, 415),
    (errors.Unavailable, 503),
)
#: A full, locked, unreadable or damaged file, as against a wrong query.
_SQLITE_FAULTS = (sqlite3.OperationalError, sqlite3.DatabaseError)


def response(failure: Exception, request_id: str) -> webob.Response:
    error = _explain(failure)
    status = next((s for kind, s in _STATUSES if isinstance(error, kind)), 500)
    if status >= 500:
        LOG.error('Request %s failed', request_id, exc_info=failure)
    document = {
        'status': status,
        'code': error.code,
        'title': http.HTTPStatus(status).phrase,
        'detail': str(error),
        'request_id': request_id,
    }
    answer = webob.Response(status=status, json_body={'errors': [document]})
    if isinstance(error, MethodNotAllowed):
        answer.headers['Allow'] = error.allowed
    return answer


def _explain(failure: Exception) -> errors.StormError:
    match failure:
        case errors.StormError():
            return failure
        case driver_errors.NotFound():
            return errors.NotFound(str(failure))
        case driver_errors.Refused():
            return errors.Conflict(str(failure))
        case driver_errors.Busy():
            return errors.NotReady(str(failure))
        case driver_errors.DriverError():
            return errors.Unavailable(
                'the volume, key or image service failed; try again later'
            )
        case (
            db_errors.DBConnectionError()
            | db_errors.DBDeadlock()
            | sa.exc.TimeoutError()
            | sa.exc.InterfaceError()
        ):
            return errors.Unavailable(
                'the database is busy or away; try again later'
            )
        case db_errors.DBError(inner_exception=sa.exc.DBAPIError() as inner):
            return _explain(inner)
        case sa.exc.DBAPIError(orig=cause) if type(cause) in _SQLITE_FAULTS:
            return errors.Unavailable(f'the database failed: {cause}')
        case sa.exc.OperationalError(orig=cause):
            # A server's own words may name its hosts and accounts.
            full = re.search('is full|disk full|no space', str(cause), re.I)
            state = 'full' if full else 'failing'
            return errors.Unavailable(f'the database is {state}')
    return errors.StormError(
        "the request failed unexpectedly; the server's log has the cause"
    )
