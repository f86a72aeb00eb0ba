"""Turn the names in the ``[drivers]`` section into drivers."""

import dataclasses
from typing import Any

from oslo_config import cfg
from stevedore import driver
from stevedore import exception

from storm.drivers import compute
from storm.drivers import keys
from storm.drivers import network
from storm.drivers import volume
from storm.model import errors


@dataclasses.dataclass(frozen=True, kw_only=True)
class Drivers:
    compute: compute.ComputeDriver
    network: network.NetworkDriver
    volume: volume.VolumeDriver
    keys: keys.KeyDriver


def _load(conf: cfg.ConfigOpts, seam: str) -> Any:
    name = conf.drivers[f'{seam}_driver']
    try:
        manager: driver.DriverManager[Any] = driver.DriverManager(
            f'storm.drivers.{seam}',
            name,
            invoke_on_load=True,
            invoke_args=(conf,),
        )
    except exception.NoMatches:
        raise errors.Invalid(
            f'[drivers] {seam}_driver: no driver is named {name!r}'
        ) from None
    return manager.driver


def load_keys(conf: cfg.ConfigOpts) -> keys.KeyDriver:
    loaded: keys.KeyDriver = _load(conf, 'keys')
    return loaded


def load_volume(conf: cfg.ConfigOpts) -> volume.VolumeDriver:
    loaded: volume.VolumeDriver = _load(conf, 'volume')
    return loaded


def load(conf: cfg.ConfigOpts) -> Drivers:
    return Drivers(
        compute=_load(conf, 'compute'),
        network=_load(conf, 'network'),
        volume=load_volume(conf),
        keys=load_keys(conf),
    )
