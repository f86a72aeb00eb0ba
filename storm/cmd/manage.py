"""storm-manage: an operator's work on the database."""

from collections.abc import Sequence
import contextlib
from typing import Any

from oslo_config import cfg

from storm import db
from storm.common import service
import storm.conf


def _print_version(database: db.Database) -> None:
    print(db.schema.version(database) or 'empty')


def _add_commands(commands: Any) -> None:
    parser = commands.add_parser('db', help='Look after the database.')
    actions = parser.add_subparsers(dest='action', required=True)
    for name, run, text in (
        ('sync', db.schema.upgrade, 'Create the tables, or upgrade them.'),
        ('version', _print_version, "Print the database's version."),
    ):
        actions.add_parser(name, help=text).set_defaults(run=run)


def main(argv: Sequence[str] | None = None) -> None:
    conf = storm.conf.new()
    conf.register_cli_opt(cfg.SubCommandOpt('command', handler=_add_commands))
    with service.reporting('storm-manage'):
        service.configure(conf, argv)
        # Changing the layout of a large table takes as long as it takes.
        database = db.Database.from_conf(conf, timeout=None)
        with contextlib.closing(database):
            conf.command.run(database)
