"""What receivers are sent. A field may be added, with the minor version."""

from collections.abc import Sequence
import datetime
from typing import Any

from storm import model

VERSION = '1.0'

Payload = dict[str, Any]


def delivery(webhook: model.Webhook, events: Sequence[Payload]) -> Payload:
    return {
        'version': VERSION,
        'id': model.new_id(),
        'webhook_id': webhook.id,
        'missed': webhook.missed,
        'events': list(events),
    }


def notification(record: model.Event) -> Payload:
    """Wrap an event as OpenStack's versioned notifications are."""
    return {
        'storm_object.namespace': 'storm',
        'storm_object.name': 'EventPayload',
        'storm_object.version': VERSION,
        'storm_object.data': event(record),
    }


def event(record: model.Event) -> Payload:
    return {
        'id': record.id,
        'project_id': record.project_id,
        'chain_id': record.chain_id,
        'binding_id': record.binding_id,
        'volume_id': record.volume_id,
        'middlebox_id': record.middlebox_id or None,
        'epoch': record.epoch,
        'sequence': record.sequence,
        'time': _time(record.time),
        'created_at': _time(record.created_at),
        'service': record.service,
        'type': record.type,
        'severity': record.severity.value,
        'details': dict(record.details),
    }


def _time(moment: datetime.datetime) -> str:
    return moment.isoformat(timespec='microseconds').replace('+00:00', 'Z')
