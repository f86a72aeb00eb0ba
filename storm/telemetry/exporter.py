"""The state of the whole cloud, as metrics.

Labels take the names of statuses and of the operator's hosts, and nothing that
a tenant has chosen. Every series is there even at zero, unless its source is
down: what is not known is not given.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
import itertools
import logging
from typing import Any

from oslo_config import cfg
import oslo_messaging as messaging
import prometheus_client
from prometheus_client import multiprocess
from prometheus_client.core import GaugeMetricFamily as Gauge

from storm import db
from storm import model
from storm.model import errors
from storm.telemetry import ages
from storm.telemetry import checkup
from storm.telemetry import stores

LOG = logging.getLogger(__name__)

#: Each label, and all the values that it can have.
Labels = Mapping[str, Iterable[str]]

_PROVISIONING: Labels = {'provisioning_status': model.ProvisioningStatus}
_OPERATING: Labels = {'operating_status': model.OperatingStatus}
_STATUSES = {**_PROVISIONING, **_OPERATING}
_UNSETTLED: Labels = {
    'kind': db.tallies.KINDS,
    'provisioning_status': [
        each
        for each in model.ProvisioningStatus
        if each is not model.ProvisioningStatus.ACTIVE
    ],
}
_TALLIES: dict[str, tuple[str, Labels]] = {
    'chains': ('Chains.', _STATUSES),
    'middleboxes': ('Middle-boxes.', _STATUSES),
    'bindings': ('Volumes that are in a chain.', _STATUSES),
    'splices': ("Hosts' ways in to bound volumes.", _PROVISIONING),
    'conversions': ('Imports and exports.', _PROVISIONING),
    'attached_volumes': ('Bound volumes that a host uses.', _OPERATING),
    'monitored_volumes': (
        'Volumes with a monitor, by how much it sees.',
        {'coverage': model.Coverage},
    ),
    'replica_sets': ('Replicated volumes.', {'health': model.Health}),
    'members': (
        'Originals, copies, witnesses and members of stores.',
        {
            'role': [r for r in model.Role if r is not model.Role.LOG],
            'state': model.MemberState,
        },
    ),
    'rebuild_remaining_bytes': ('What rebuilds have yet to copy.', {}),
    'clones': ("Volumes that live in another's store.", {}),
    'incidents': (
        'Ransomware incidents of volumes that are still bound.',
        {'state': model.IncidentState},
    ),
    'holding_incidents': ("Open incidents that hold a volume's writes.", {}),
    'snapshots': ("StorM's own snapshots.", {'state': model.SnapshotState}),
    'webhooks': ('Webhooks.', {}),
    'failing_webhooks': ('Webhooks whose last delivery failed.', {}),
    'unattended_chains': ('Chains that no conductor has checked in time.', {}),
}
_OF_STORES: dict[str, tuple[str, Labels, stores.Count]] = {
    'stores': (
        'Volumes with dedup or disperse.',
        {'health': model.StoreHealth},
        stores.by_health,
    ),
    'stores_by_room': (
        'Stores, by how much of their room is left.',
        {'room': stores.Room},
        stores.by_room,
    ),
    'store_bytes': (
        'The space of all stores, before parity.',
        {'kind': stores.KINDS_OF_BYTES},
        stores.in_bytes,
    ),
    'exposed_stores': (
        'Stores with more members on one back end than parity covers.',
        {},
        stores.exposed,
    ),
}


def registry(
    conf: cfg.ConfigOpts,
    transport: messaging.Transport,
    open_database: Callable[[], db.Database],
) -> prometheus_client.CollectorRegistry:
    made = prometheus_client.CollectorRegistry()
    made.register(_Collector(conf, transport, open_database))
    if directory := conf.metrics.api_dir:
        try:
            multiprocess.MultiProcessCollector(made, directory)  # type: ignore[no-untyped-call]
        except ValueError:
            raise errors.Invalid(
                f'[metrics] api_dir is {directory}, which is no directory'
            ) from None
    return made


class _Collector(prometheus_client.registry.Collector):
    def __init__(
        self,
        conf: cfg.ConfigOpts,
        transport: messaging.Transport,
        open_database: Callable[[], db.Database],
    ) -> None:
        self._checkup = checkup.Checkup(
            conf, transport, open_database, self._read
        )
        self._ages = ages.Ages()
        self._faults: set[tuple[str, str]] = set()

    def collect(self) -> Iterator[Gauge]:
        found = self._checkup.take()
        self._log(found)
        yield Gauge(
            'storm_database_up',
            'Whether the database answers.',
            found.database_fault is None,
        )
        yield Gauge(
            'storm_conductor_up',
            'Whether any conductor answers on the message bus.',
            found.conductor_fault is None,
        )
        yield _by_host(
            'storm_gateway_up',
            "Whether the host's steering agent answers on the message bus.",
            {each.host: not each.silence for each in found.gateways},
        )
        yield _by_host(
            'storm_gateway_failing_chains',
            'Chains whose gateways the host cannot build or remove.',
            {g.host: len(g.failures) for g in found.gateways if not g.silence},
        )
        if found.reading:
            hosts = [each.host for each in found.gateways]
            yield _by_host(
                'storm_gateway_chains',
                'Chains that the host has been given.',
                dict.fromkeys(hosts, 0) | found.chains_by_host,
            )
            yield from found.reading

    def _read(self, tx: db.Transaction) -> list[Gauge]:
        gauges = [
            _gauge(f'storm_{name}', text, labels, db.tallies.take(tx, name))
            for name, (text, labels) in _TALLIES.items()
        ]
        oldest = _gauge(
            'storm_oldest_unsettled_seconds',
            'The longest that any resource has had this status.',
            _UNSETTLED,
            self._ages.oldest(db.tallies.unsettled(tx), model.now()),
        )
        found = db.tallies.stores(tx)
        gauges += [
            _gauge(f'storm_{name}', text, labels, count(found))
            for name, (text, labels, count) in _OF_STORES.items()
        ]
        return [*gauges, oldest]

    def _log(self, found: checkup.Findings[Any]) -> None:
        """A metric cannot say why a part is down, so the log does, once."""
        parts = {
            'The database': found.database_fault,
            'The conductor': found.conductor_fault,
            **{f'Gateway {g.host}': g.silence for g in found.gateways},
        }
        faults = {(part, fault) for part, fault in parts.items() if fault}
        for part, fault in sorted(faults - self._faults):
            LOG.warning('%s is down: %s', part, fault)
        self._faults = faults


def _gauge(
    name: str,
    text: str,
    labels: Labels,
    numbers: Mapping[tuple[str, ...], float],
) -> Gauge:
    gauge = Gauge(name, text, labels=list(labels))
    for values in itertools.product(*labels.values()):
        gauge.add_metric(list(map(str, values)), numbers.get(values, 0))
    return gauge


def _by_host(name: str, text: str, numbers: Mapping[str, int]) -> Gauge:
    by_label: dict[tuple[str, ...], float] = {
        (host,): number for host, number in numbers.items()
    }
    return _gauge(name, text, {'host': numbers}, by_label)
