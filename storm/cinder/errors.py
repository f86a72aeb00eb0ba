"""Why an operation on a chainable volume does not go ahead."""

from storm.client import errors as client_errors

ATTACHED = 'the volume is attached; detach it first'
CONVERTING = 'the volume is being imported or exported'


class Refusal(Exception):
    """Its text is for the volume's owner."""


class Busy(Refusal):
    """Waiting may mend it."""


#: Not to know what StorM wants is as much a reason to stop as a refusal.
OBSTACLES = (Refusal, client_errors.ClientError)


def is_outage(error: Exception) -> bool:
    """Tell whether StorM gave no answer of its own."""
    return isinstance(error, client_errors.Unreachable) or (
        isinstance(error, client_errors.APIError) and error.code is None
    )


def reason(error: Exception) -> str:
    """Give the cause, without the addresses of the cloud's services."""
    if is_outage(error):
        return 'StorM cannot be reached; try again when it is back'
    return str(error)
