"""A volume is a file that tgt serves, or an existing iSCSI LUN."""

import contextlib

from oslo_config import cfg

from storm.drivers import volume
from storm.model import errors
from storm.standalone import exports
from storm.standalone import volumes
from storm.standalone.drivers import base
from storm.standalone.settings import Settings


class LocalDriver(base.Driver, volume.VolumeDriver):
    """There is one project, which owns every volume."""

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        super().__init__(conf)
        network = Settings.load(self._layout).network
        self._exports = exports.Exports(self._layout, network)

    @base.failures()
    def find(self, project_id: str, name_or_id: str) -> volume.Volume:
        found = volumes.Volumes(self._layout).get(name_or_id)
        return volume.Volume(id=found.id, name=found.name)

    @base.failures()
    def connect(
        self, volume_id: str, binding_id: str, initiator: str
    ) -> volume.Connection:
        # An initiator can give any name, so the claim's CHAP account and the
        # gateways' addresses are what the export is kept to.
        url = self._exports.open(volume_id, binding_id)
        return volume.Connection(
            host=url.host,
            port=url.port,
            iqn=url.iqn,
            lun=url.lun,
            username=url.user,
            secret=url.secret,
        )

    @base.failures()
    def disconnect(self, volume_id: str, binding_id: str) -> None:
        with contextlib.suppress(errors.NotFound):
            self._exports.close(volume_id, binding_id)
