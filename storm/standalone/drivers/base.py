"""What the four drivers share."""

from collections.abc import Iterator
import contextlib

from oslo_config import cfg

from storm.drivers import errors as driver_errors
from storm.model import errors
from storm.standalone.layout import Layout


class Driver:
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self._layout = Layout(conf.standalone.state_dir)


@contextlib.contextmanager
def failures() -> Iterator[None]:
    """Report a failure as a driver must. Also works as a decorator."""
    try:
        yield
    except errors.NotFound as error:
        raise driver_errors.NotFound(str(error)) from error
    except errors.Conflict as error:
        raise driver_errors.Refused(str(error)) from error
    except (errors.StormError, OSError) as error:
        raise driver_errors.DriverError(str(error)) from error
