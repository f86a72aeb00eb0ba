"""Put each claimed volume on the storage network, for its claimant only."""

import dataclasses

from storm.common import loops
from storm.common import programs
from storm.model import errors
from storm.privileged import namespaces
from storm.standalone import addresses
from storm.standalone import processes
from storm.standalone import tgt
from storm.standalone import urls
from storm.standalone import volumes as catalogue
from storm.standalone.layout import Layout

FORWARDER = 'forwarder'

_IQN_PREFIX = 'iqn.2016-06.org.openstack.storm:'
_START_TIMEOUT = 30


class Exports:
    def __init__(
        self, layout: Layout, network: addresses.StorageNetwork
    ) -> None:
        self._layout = layout
        self._network = network
        self._volumes = catalogue.Volumes(layout)
        self._table = processes.Table(layout)
        self._tgt = tgt.Tgt(layout, network.storage.address)

    def open(
        self, name_or_id: str, binding_id: str | None, converting: bool = False
    ) -> urls.Url:
        """Claim a volume, and return its URL once that works."""
        volume = self._volumes.claim(name_or_id, binding_id, converting)
        url = self._url(volume)
        if problem := self.restore().get(url.iqn):
            raise errors.Unavailable(
                f'cannot export volume {volume.name}: {problem}'
            )
        if volume.url and not self._await_forwarder(url.port):
            raise errors.Unavailable(
                f'the forwarder of volume {volume.name} does not start'
            )
        return url

    def close(self, name_or_id: str, binding_id: str | None) -> None:
        """End a claim, and every session that was opened under it."""
        self._volumes.release(name_or_id, binding_id)
        self.restore()

    def restore(self, renew: str | None = None) -> dict[str, str]:
        """Make the exports match the claims; return the problem of any IQN.

        :param renew: the id of a volume whose file is to be opened anew.
        """
        with self._volumes.lock():
            claimed = [each for each in self._volumes.all() if each.claim]
            wanted = {
                _forwarder_name(volume): self._forwarder(volume, volume.url)
                for volume in claimed
                if volume.url
            }
            for name in self._table.known(FORWARDER):
                if name not in wanted:
                    self._table.remove(name)
                    self._table.log(name).unlink(missing_ok=True)
            for name in wanted.keys() - self._table.names(FORWARDER):
                self._table.add(wanted[name])
            targets = {v.id: self._target(v) for v in claimed if not v.url}
            if renew:
                self._tgt.serve(
                    t for id_, t in targets.items() if id_ != renew
                )
            return self._tgt.serve(targets.values())

    def _url(self, volume: catalogue.Volume) -> urls.Url:
        assert volume.claim
        host = self._network.storage.address
        if volume.url:
            assert volume.forwarder_port
            return dataclasses.replace(
                volume.url, host=host, port=volume.forwarder_port
            )
        return urls.Url(
            host=host,
            port=tgt.PORT,
            iqn=f'{_IQN_PREFIX}{volume.id}',
            lun=tgt.LUN,
            user=volume.claim.user,
            secret=volume.claim.secret,
        )

    def _clients(self, volume: catalogue.Volume) -> list[str]:
        if volume.state == 'attached':
            return self._network.initiators()
        return self._network.gateways()

    def _target(self, volume: catalogue.Volume) -> tgt.Target:
        assert volume.claim
        path = self._volumes.path(volume).relative_to(self._layout.state)
        return tgt.Target(
            iqn=self._url(volume).iqn,
            path=str(self._layout.state_link / path),
            serial=volume.id.replace('-', ''),
            user=volume.claim.user,
            secret=volume.claim.secret,
            clients=self._clients(volume),
            block_size=volume.block_size,
        )

    def _forwarder(
        self, volume: catalogue.Volume, url: urls.Url
    ) -> processes.Program:
        return processes.Program(
            name=_forwarder_name(volume),
            argv=processes.python(
                'storm.standalone.forwarder',
                self._layout.storage_namespace,
                volume.forwarder_port,
                url.host,
                url.port,
                *self._clients(volume),
            ),
            labels={'role': FORWARDER, 'volume': volume.id},
        )

    def _await_forwarder(self, port: int) -> bool:
        def listens() -> bool:
            return bool(programs.run('ss', '-Hltn', 'sport', '=', f':{port}'))

        with namespaces.inside(self._layout.storage_namespace):
            return loops.wait_until(listens, _START_TIMEOUT)


def _forwarder_name(volume: catalogue.Volume) -> str:
    assert volume.claim
    return f'{FORWARDER}-{volume.name}-{volume.claim.user}'
