"""How a call to the API fails."""

import requests


class ClientError(Exception):
    """The base of every error that the client raises."""


class Unreachable(ClientError):
    """No answer came, so a change may or may not have been recorded."""


class Failed(ClientError):
    """A resource that was waited for went to ERROR, or is being deleted."""


class Timeout(ClientError):
    """A wait ran out. The work goes on."""


class APIError(ClientError):
    """A refusal. ``code`` is permanent; the message is for people.

    If it is about one place in the request, ``pointer`` is a JSON pointer to
    that, such as ``/chain/services/1/options/discard``.
    """

    def __init__(
        self,
        message: str,
        status: int,
        code: str | None = None,
        request_id: str | None = None,
        pointer: str | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.request_id = request_id
        self.pointer = pointer

    @property
    def place(self) -> tuple[str, ...]:
        """The steps of ``pointer``, if there is one."""
        _, *steps = (self.pointer or '').split('/')
        return tuple(s.replace('~1', '/').replace('~0', '~') for s in steps)


class BadRequest(APIError):
    pass


class Unauthorized(APIError):
    pass


class Forbidden(APIError):
    pass


class NotFound(APIError):
    pass


class TooOld(APIError):
    """The server does not speak the microversion that the call needs."""


class Conflict(APIError):
    pass


class Unavailable(APIError):
    pass


_BY_STATUS = {
    400: BadRequest,
    401: Unauthorized,
    403: Forbidden,
    404: NotFound,
    406: TooOld,
    409: Conflict,
    503: Unavailable,
}


def from_response(response: requests.Response) -> APIError:
    status = response.status_code
    try:
        error = response.json()['errors'][0]
        code, request_id = error['code'], error['request_id']
        message = error['detail']
    except (ValueError, LookupError, TypeError):
        # Never NotFound: a proxy's 404 must not pass for "it is deleted" or
        # "this volume is in no chain".
        return APIError(
            f'{response.url} answered with HTTP {status}, but not as StorM '
            'does; check the endpoint',
            status,
        )
    if status >= 500:
        message += f' (request {request_id})'
    kind = _BY_STATUS.get(status, APIError)
    return kind(message, status, code, request_id, error.get('pointer'))
