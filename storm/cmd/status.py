"""storm-status: questions that an operator asks. None changes anything."""

from collections.abc import Sequence
import sys
from typing import Any

from oslo_config import cfg

from storm.admin import upgrade
from storm.common import service
import storm.conf


def _check_upgrade(conf: cfg.ConfigOpts) -> int:
    return upgrade.Checks(conf).check()


def _add_commands(commands: Any) -> None:
    """Each ``run`` takes the configuration, and returns the exit status."""
    parser = commands.add_parser('upgrade', help='Prepare for an upgrade.')
    actions = parser.add_subparsers(dest='action', required=True)
    parser = actions.add_parser(
        'check', help='Tell whether this release is ready to be started.'
    )
    parser.set_defaults(run=_check_upgrade)


def main(argv: Sequence[str] | None = None) -> None:
    conf = storm.conf.new()
    conf.register_cli_opt(cfg.SubCommandOpt('command', handler=_add_commands))
    with service.reporting('storm-status'):
        service.configure(conf, argv)
        sys.exit(conf.command.run(conf))
