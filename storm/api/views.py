"""What callers see of each record. A field not named here stays inside."""

import datetime
from typing import Any

from storm import model
from storm.api.request import Request
from storm.model import catalogue

View = dict[str, Any]


def chain(req: Request, record: model.Chain) -> View:
    return {
        **_resource(record),
        **_fields(record, 'name', 'description', 'mode', 'operating_status'),
        'services': [service.to_dict() for service in record.services],
        'generation': record.generation,
        **_infrastructure(req, record, 'gateway_host'),
    }


def binding(req: Request, record: model.Binding) -> View:
    return {
        **_resource(record),
        **_fields(record, 'chain_id', 'volume_id', 'volume_name', 'size'),
        **_fields(record, 'adopt', 'format_state', 'disposition', 'key_ref'),
        'operating_status': record.operating_status,
    }


def middlebox(req: Request, record: model.Middlebox) -> View:
    return {
        **_resource(record),
        **_fields(record, 'chain_id', 'position', 'operating_status'),
        **_infrastructure(req, record, 'compute_id', 'address'),
    }


def splice(req: Request, record: model.Splice) -> View:
    return {
        **_resource(record),
        **_fields(record, 'chain_id', 'binding_id', 'volume_id'),
        **_infrastructure(req, record, 'host', 'initiator_address', 'portal'),
    }


def connection(record: model.Splice) -> View:
    return {
        **_fields(record, 'portal', 'target_iqn', 'target_lun'),
        **_fields(record, 'chap_name', 'chap_secret'),
    }


def event(req: Request, record: model.Event) -> View:
    return {
        **_fields(record, 'id', 'project_id', 'chain_id', 'binding_id'),
        **_fields(record, 'volume_id', 'epoch', 'sequence'),
        **_fields(record, 'service', 'type', 'severity', 'details'),
        'time': _time(record.time),
        'created_at': _time(record.created_at),
    }


def service_type(kind: catalogue.ServiceType) -> View:
    return {
        **_fields(kind, 'name', 'description', 'available'),
        **_fields(kind, 'formats', 'needs_key'),
        'options': [
            _fields(option, 'name', 'description', 'expected', 'repeatable')
            for option in kind.options
        ],
    }


def _resource(record: model.Resource) -> View:
    return {
        **_fields(record, 'id', 'project_id'),
        **_fields(record, 'provisioning_status', 'status_reason', 'deleting'),
        'created_at': _time(record.created_at),
        'updated_at': _time(record.updated_at),
    }


def _fields(record: object, *names: str) -> View:
    return {name: getattr(record, name) for name in names}


def _infrastructure(req: Request, record: object, *names: str) -> View:
    if req.sees_infrastructure:
        return _fields(record, *names)
    return dict.fromkeys(names)


def _time(moment: datetime.datetime) -> str:
    return moment.isoformat(timespec='microseconds').replace('+00:00', 'Z')
