"""storm-manage: an operator's work on the database."""

import argparse
from collections.abc import Callable, Iterable, Sequence
import contextlib
import datetime
from typing import Any

from keystoneauth1 import exceptions as keystone_errors
from oslo_config import cfg
import oslo_messaging as messaging

from storm import db
from storm import model
from storm.admin import purge
from storm.admin import repairs
from storm.admin.site import Site
from storm.common import arguments
from storm.common import service
import storm.conf
from storm.drivers import errors as driver_errors

_A_CENTURY = 36_500


def _open(conf: cfg.ConfigOpts) -> contextlib.closing[db.Database]:
    # Changing the layout of a large table takes as long as it takes.
    return contextlib.closing(db.Database.from_conf(conf, timeout=None))


def _sync(conf: cfg.ConfigOpts) -> None:
    with _open(conf) as database:
        db.schema.upgrade(database)


def _version(conf: cfg.ConfigOpts) -> None:
    with _open(conf) as database:
        print(db.schema.version(database) or 'empty')


def _purge(conf: cfg.ConfigOpts) -> None:
    given = conf.command
    before = model.now() - datetime.timedelta(days=given.older_than)
    verb = 'Would delete' if given.dry_run else 'Deleted'
    work = purge.Purge(Site(conf), before, given.batch, given.dry_run)
    for kind, count in work.run():
        print(f'{verb} {count} {kind}.', flush=True)


def _add_db(commands: Any) -> None:
    actions = _add_group(commands, 'db', 'Look after the database.')
    for name, run, text in (
        ('sync', _sync, 'Create the tables, or upgrade them.'),
        ('version', _version, "Print the database's version."),
    ):
        actions.add_parser(name, help=text).set_defaults(run=run)
    text = 'Delete old history, on which no data depends.'
    parser = actions.add_parser('purge', help=text, description=text)
    parser.set_defaults(run=_purge)
    parser.add_argument(
        '--older-than',
        metavar='DAYS',
        type=arguments.between(1, _A_CENTURY),
        required=True,
        help='The least age of what is deleted.',
    )
    parser.add_argument(
        '--batch',
        metavar='ROWS',
        type=arguments.between(1, purge.LARGEST_BATCH),
        default=purge.BATCH,
        help='The most rows in one transaction (default: %(default)s).',
    )
    parser.add_argument(
        '--dry-run', action='store_true', help='Only count what would go.'
    )


def _add_repairs(commands: Any) -> None:
    _add_repair(
        _add_group(commands, 'gateway', 'Do without a gateway host.'),
        'abandon HOST',
        repairs.abandon_gateway,
        'Give the chains of a host that is gone for good to the others.',
    ).add_argument(
        '--is-off',
        action='store_true',
        required=True,
        help='Confirm that the host is off. Its gateways outlive its agent, '
        'so silence does not prove that.',
    )
    claims = _add_group(commands, 'claim', "End StorM's hold on a volume.")
    _add_repair(
        claims,
        'abandon BINDING-OR-CONVERSION-ID',
        repairs.abandon_claim,
        'Let it go without waiting for a back end that is gone.',
    )
    _add_repair(
        claims,
        'release VOLUME-ID',
        repairs.release_claim,
        'Free a volume that Cinder holds for a binding that StorM has lost.',
    )
    _add_repair(
        _add_group(commands, 'key', 'Do without a kept key.'),
        'forget KEY-ID',
        repairs.forget_key,
        'Drop the record of a kept key that the key store has lost.',
        passing=['abandon_data'],
    ).add_argument(
        '--abandon-data',
        action='store_true',
        help='Do so although its volume, a snapshot or a backup exists. '
        'StorM may then take that data for plain.',
    )
    _add_repair(
        _add_group(commands, 'project', 'Clear up after a project.'),
        'forget PROJECT-ID',
        repairs.forget_project,
        'Drop the records of a project that Keystone no longer has.',
    )


def _add_group(commands: Any, name: str, text: str) -> Any:
    parser = commands.add_parser(name, help=text, description=text)
    return parser.add_subparsers(dest='action', required=True)


def _add_repair(
    actions: Any,
    usage: str,
    repair: Callable[..., Iterable[str]],
    text: str,
    passing: Sequence[str] = (),
) -> argparse.ArgumentParser:
    """The repair takes the site, the subject and the options *passing*."""

    def run(conf: cfg.ConfigOpts) -> None:
        options = {name: getattr(conf.command, name) for name in passing}
        for line in repair(Site(conf), conf.command.subject, **options):
            print(line, flush=True)

    name, subject = usage.split()
    parser: argparse.ArgumentParser = actions.add_parser(
        name, help=text, description=text
    )
    parser.add_argument('subject', metavar=subject)
    parser.set_defaults(run=run)
    return parser


def _add_commands(commands: Any) -> None:
    _add_db(commands)
    _add_repairs(commands)


def main(argv: Sequence[str] | None = None) -> None:
    conf = storm.conf.new()
    conf.register_cli_opt(cfg.SubCommandOpt('command', handler=_add_commands))
    with service.reporting(
        'storm-manage',
        driver_errors.DriverError,
        keystone_errors.ClientException,
        messaging.MessagingException,
    ):
        service.configure(conf, argv)
        conf.command.run(conf)
