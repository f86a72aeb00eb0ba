"""The one error format, and the one map from failures to HTTP statuses."""

from collections.abc import Iterator
import contextlib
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

REQUEST_ID = 'X-OpenStack-Request-Id'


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


def status_of(kind: type[errors.StormError]) -> int:
    return next((s for base, s in _STATUSES if issubclass(kind, base)), 500)


def response(
    failure: Exception, request_id: str, *, pointing: bool = False
) -> webob.Response:
    """With ``pointing``, tell which place in the body is refused, if any."""
    error = _explain(failure)
    status = status_of(type(error))
    if status >= 500:
        LOG.error('Request %s failed', request_id, exc_info=failure)
    document = {
        'status': status,
        'code': error.code,
        'title': http.HTTPStatus(status).phrase,
        'detail': str(error),
        'request_id': request_id,
    }
    if pointing and error.place:
        document['pointer'] = _pointer(error.place)
    answer = webob.Response(status=status, json_body={'errors': [document]})
    answer.headers[REQUEST_ID] = request_id
    if isinstance(error, MethodNotAllowed):
        answer.headers['Allow'] = error.allowed
    return answer


@contextlib.contextmanager
def about(*place: str) -> Iterator[None]:
    """Lay the refusal of a look-up at the field that names what it seeks.

    That a service is away, or that policy refuses, is no fault of the field.
    """
    try:
        yield
    except (
        errors.Invalid,
        errors.NotFound,
        driver_errors.NotFound,
        driver_errors.Refused,
    ) as failure:
        raise _explain(failure).at(*place) from None


def _pointer(place: tuple[str | int, ...]) -> str:
    """Write a JSON pointer, as RFC 6901 has it."""
    steps = (str(s).replace('~', '~0').replace('/', '~1') for s in place)
    return ''.join(f'/{step}' for step in steps)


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
