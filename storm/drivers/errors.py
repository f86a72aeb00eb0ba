"""How a driver fails."""


class DriverError(Exception):
    """The call failed, and may succeed later."""


class NotFound(DriverError):
    """The volume or key does not exist, or is another project's."""


class Refused(DriverError):
    """The request cannot be met until somebody changes something."""


class Busy(DriverError):
    """The volume is being created, restored or the like. Waiting mends it."""
