"""The parts of one installation, each reached when it is first needed."""

from collections.abc import Sequence
from concurrent import futures
import functools
import pathlib

from oslo_config import cfg
import oslo_messaging as messaging
import sqlalchemy as sa

from storm import db
from storm import model
from storm.admin import cloud
from storm.conductor.wanted import paths
from storm.drivers import loading
from storm.model import errors
from storm.pki import authority
from storm.rpc import box
from storm.rpc import box_client
from storm.rpc import steering
from storm.rpc import transport

#: Seconds for one request.
TIMEOUT = 30
_BOXES_AT_ONCE = 16


class Site:
    def __init__(self, conf: cfg.ConfigOpts, timeout: int = TIMEOUT) -> None:
        self.conf = conf
        self.timeout = timeout
        # A server waits for what is away, but an operator wants to be told.
        conf.set_override('timeout', timeout, 'service_auth')
        conf.set_override('max_retries', 1, 'database')
        conf.set_override('retry_interval', 0, 'database')

    @functools.cached_property
    def database(self) -> db.Database:
        """A database that is laid out as this release expects."""
        url = sa.make_url(self.conf.database.connection or 'none://')
        if url.get_backend_name() == 'sqlite':
            # SQLite would make the file.
            pathlib.Path(url.database or '').stat()
        database = db.Database.from_conf(self.conf, self.timeout)
        db.schema.check(database)
        return database

    @functools.cached_property
    def bus(self) -> messaging.Transport:
        return transport.from_config(self.conf)

    @functools.cached_property
    def cloud(self) -> cloud.Cloud:
        return cloud.Cloud(self.conf)

    @functools.cached_property
    def drivers(self) -> loading.Drivers:
        return loading.load(self.conf)

    @functools.cached_property
    def authority(self) -> authority.Authority:
        directory = pathlib.Path(self.conf.conductor.pki_dir)
        # Authority would make the file.
        (directory / authority.FILE).stat()
        return authority.Authority(directory)

    def has_data(self, project_id: str, volume_id: str) -> bool:
        """Tell whether a volume, or a snapshot or backup of it, exists.

        A dispersed one also lives on in the members that were kept with it.
        """
        volumes, volume = self.drivers.volume, (project_id, volume_id)
        return (
            volumes.exists(*volume)
            or volumes.has_copies(*volume)
            or bool(volumes.kept_with(*volume))
        )

    def answers(
        self, topic: str, server: str | None, method: str, **arguments: object
    ) -> bool:
        """Make a call that every release knows. Raise if the bus is away."""
        client = transport.client(self.bus, topic, '1.0', self.timeout)
        try:
            client.prepare(server=server).call({}, method, **arguments)
        except messaging.MessagingTimeout:
            return False
        return True

    def check_bus(self) -> None:
        """Raise if the broker is away, for which a call would wait."""
        # Nobody listens to this topic, so the broker drops the message.
        client = transport.client(self.bus, 'storm-none', '1.0', self.timeout)
        client.prepare(retry=0).cast({}, 'ping')

    def silent_gateways(self, hosts: Sequence[str]) -> list[str]:
        """List the hosts whose steering agents do not answer."""

        def is_silent(host: str) -> bool:
            return not self.answers(steering.TOPIC, host, 'get_reports')

        self.check_bus()
        with futures.ThreadPoolExecutor(len(hosts) or 1) as pool:
            silent = pool.map(is_silent, hosts)
            return [h for h, is_so in zip(hosts, silent, strict=True) if is_so]

    def call_boxes(
        self, boxes: Sequence[model.Middlebox]
    ) -> list[box.Status | Exception]:
        """Give each box's status, or why there is none."""
        client = box_client.BoxClient(self.authority)

        def call(record: model.Middlebox) -> box.Status | Exception:
            with self.database.read() as tx:
                published = db.published.get(tx, record.chain_id)
            if (endpoint := paths.endpoints(published).get(record.id)) is None:
                return errors.NotReady('its chain has no gateways')
            try:
                return client.status(endpoint)
            except box_client.BoxError as error:
                return error

        with futures.ThreadPoolExecutor(_BOXES_AT_ONCE) as pool:
            return list(pool.map(call, boxes))
