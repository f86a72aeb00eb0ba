"""storm-status: questions that an operator asks. None changes anything."""

from collections.abc import Callable, Mapping, Sequence
import logging
import sys
from typing import Any

from oslo_config import cfg
from oslo_upgradecheck import upgradecheck
from oslo_upgradecheck.upgradecheck import Code

from storm.admin import checks
from storm.admin import orphans
from storm.admin import preflight
from storm.admin import removal
from storm.admin import site
from storm.admin import upgrade
from storm.admin.site import Site
from storm.common import arguments
from storm.common import service
import storm.conf
from storm.telemetry import health

_PREFLIGHT = {
    Code.SUCCESS: 'The cloud has all that StorM needs.',
    Code.WARNING: 'StorM can run, but see the warnings.',
    Code.FAILURE: 'StorM lacks something: see the failures.',
}
_ORPHANS = {
    Code.SUCCESS: 'The database and the cloud agree.',
    Code.FAILURE: 'There is something to repair: see the failures.',
}
_REMOVAL = {
    Code.SUCCESS: 'No data depends on StorM. It is safe to unwrap Cinder.',
    Code.WARNING: 'Nothing stands in the way of unwrapping Cinder. But then '
    'nothing exports or guards the data in the warnings, so first have its '
    'owners deal with it.',
    Code.FAILURE: 'Do NOT unwrap Cinder yet: see the failures.',
}


def _check_upgrade(conf: cfg.ConfigOpts) -> int:
    # That is where the library looks for --json.
    upgradecheck.CONF = conf
    return upgrade.Commands(_site(conf)).check()


def _preflight(conf: cfg.ConfigOpts) -> int:
    seconds = 2 * conf.command.timeout
    results = checks.run(preflight.CHECKS, _site(conf), seconds)
    return _report(conf, results, _PREFLIGHT)


def _orphans(conf: cfg.ConfigOpts) -> int:
    return _report(conf, checks.run(orphans.CHECKS, _site(conf)), _ORPHANS)


def _removal(conf: cfg.ConfigOpts) -> int:
    return _report(conf, checks.run(removal.CHECKS, _site(conf)), _REMOVAL)


def _site(conf: cfg.ConfigOpts) -> Site:
    if not conf.debug:
        # The libraries would say, at length, what the findings do.
        logging.captureWarnings(True)
        logging.disable()
    return Site(conf, conf.command.timeout)


def _report(
    conf: cfg.ConfigOpts, results: checks.Results, verdicts: Mapping[Code, str]
) -> int:
    code = checks.worst(results.values())
    if conf.command.json:
        print(checks.as_json(results))
    else:
        print(checks.as_text(results), verdicts[code], sep='\n\n')
    return int(code)


def _add_check(
    commands: Any, name: str, run: Callable[[cfg.ConfigOpts], int], text: str
) -> None:
    parser = commands.add_parser(name, help=text, description=text)
    parser.set_defaults(run=run)
    parser.add_argument('--json', action='store_true', help='Print JSON.')
    parser.add_argument(
        '--timeout',
        metavar='SECONDS',
        type=arguments.between(1, 3600),
        default=10 if run is _preflight else site.TIMEOUT,
        help='How long to wait for each answer (default: %(default)s).',
    )


def _add_commands(commands: Any) -> None:
    """Each ``run`` takes the configuration, and returns the exit status."""
    parser = commands.add_parser(
        'health',
        help='Tell whether the database, a conductor and each gateway answer.',
    )
    parser.set_defaults(run=health.check)

    for name, run, text in (
        ('preflight', _preflight, 'Name all that StorM lacks in this cloud.'),
        ('orphans', _orphans, 'Compare the database with the cloud.'),
        ('removal', _removal, 'List all that still depends on StorM.'),
    ):
        _add_check(commands, name, run, text)

    parser = commands.add_parser('upgrade', help='Prepare for an upgrade.')
    _add_check(
        parser.add_subparsers(dest='action', required=True),
        'check',
        _check_upgrade,
        'Tell whether this release is ready to be started.',
    )


def main(argv: Sequence[str] | None = None) -> None:
    conf = storm.conf.new()
    conf.register_cli_opt(cfg.SubCommandOpt('command', handler=_add_commands))
    with service.reporting('storm-status'):
        service.configure(conf, argv)
        sys.exit(conf.command.run(conf))
