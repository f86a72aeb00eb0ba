"""The start that every server command shares."""

from collections.abc import Iterator, Sequence
import contextlib
import sys

from oslo_config import cfg
from oslo_db import exception as db_errors
from oslo_log import log

from storm.model import errors


def configure(conf: cfg.ConfigOpts, argv: Sequence[str] | None) -> None:
    """Read the command line and the configuration files; set up logging."""
    # oslo.log would write to standard output, among a command's results.
    conf.set_default('use_stderr', True)
    conf.set_default(
        'default_log_levels', [*log.get_default_log_levels(), 'alembic=WARN']
    )
    conf(None if argv is None else list(argv), project='storm')
    log.setup(conf, 'storm')


@contextlib.contextmanager
def reporting(program: str, *more: type[Exception]) -> Iterator[None]:
    """End with one line, not a traceback, on what an operator can mend."""
    usual = cfg.Error, db_errors.DBError, errors.StormError, OSError
    try:
        yield
    except usual + more as error:
        sys.exit(f'{program}: {error}')
