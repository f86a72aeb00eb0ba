"""How a driver fails."""

from storm.model import errors


class DriverError(errors.Unavailable):
    """The call failed, and may succeed later."""


class NotFound(errors.NotFound):
    """The volume or key does not exist, or is another project's."""


class Refused(errors.Conflict):
    """The request cannot be met until somebody changes something."""
