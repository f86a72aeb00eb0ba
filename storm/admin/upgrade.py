"""Whether this release can take over from the one that has been running."""

import contextlib

from oslo_config import cfg
from oslo_upgradecheck import upgradecheck
from oslo_upgradecheck.upgradecheck import Code
from oslo_upgradecheck.upgradecheck import Result

from storm import db
from storm.model import errors


class Checks(upgradecheck.UpgradeCommands):
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self._conf = conf

    def _schema(self) -> Result:
        database = db.Database.from_conf(self._conf)
        with contextlib.closing(database):
            try:
                db.schema.check(database)
            except errors.SchemaMismatch as error:
                return Result(Code.FAILURE, str(error))
        return Result(Code.SUCCESS)

    _upgrade_checks = (('Database schema', _schema),)
