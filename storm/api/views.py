"""What callers see of each record. A field not named here stays inside."""

from collections.abc import Iterable, Sequence
import datetime
from typing import Any
from urllib import parse

from storm import model
from storm import policies
from storm.api import microversion
from storm.api.request import Request
from storm.api.schemas import parts
from storm.model import dispersal
from storm.model import replication
from storm.model.service_type import BOX
from storm.model.service_type import Option
from storm.model.service_type import ServiceType
from storm.rpc import box
from storm.rpc.box import LogLine
from storm.rpc.steering import Gateway

View = dict[str, Any]


def chain(req: Request, record: model.Chain) -> View:
    view = {
        **_resource(record),
        **_fields(record, 'name', 'description', 'mode', 'operating_status'),
        'services': services(record.services),
        'generation': record.generation,
        **_infrastructure(req, record, 'gateway_host'),
    }
    if req.version >= microversion.V1_2:
        view['running_services'] = services(record.running_services)
    return view


def services(stack: Iterable[model.Service]) -> list[View]:
    return [service.to_dict() for service in stack]


def binding(req: Request, record: model.Binding) -> View:
    view = {
        **_resource(record),
        **_fields(record, 'chain_id', 'volume_id', 'volume_name', 'size'),
        **_fields(record, 'adopt', 'format_state', 'disposition', 'key_ref'),
        'operating_status': record.operating_status,
    }
    if req.version >= microversion.V1_1:
        view |= _fields(record, 'rotation', 'other_key_ref')
        view |= _fields(record, 'source_volume_id', 'reopening')
        view |= _fields(record, 'rescans', 'rescanned')
    if req.version >= microversion.V1_3:
        view |= _fields(record, 'coverage', 'coverage_reason')
    if req.version >= microversion.V1_6:
        view['store'] = record.store and record.store.to_dict()
        view |= _fields(record, 'store_binding_id', 'source_snapshot_id')
        view |= _fields(record, 'parent_snapshot_id', 'rollback_snapshot_id')
        view['rollback_error'] = record.rollback_error
        rolled_back = record.rolled_back_at
        view['rolled_back_at'] = rolled_back and _time(rolled_back)
    return view


def replica_set(
    record: model.ReplicaSet, members: Sequence[model.Member]
) -> View:
    return {
        **_fields(record, 'health', 'status_reason', 'copies', 'partial'),
        'choice': record.choice,
        'may_choose': replication.may_choose(record),
        'stale': replication.why_stale(record, members),
        'shared_backend': replication.sharing(members),
        'members': [_member(each, members) for each in members],
    }


def dispersed(
    record: model.Dispersal,
    store: model.Store | None,
    service: model.Service,
    members: Sequence[model.Member],
) -> View:
    return {
        'health': store.health if store else model.StoreHealth.UNKNOWN,
        'status_reason': store.reason if store else None,
        'members_wanted': dispersal.width(service),
        'parity': dispersal.parity(service),
        'block_size': dispersal.block_size(service),
        'bytes_to_move': record.bytes_to_move,
        'shared_backend': dispersal.sharing(service, members),
        'members': [_member(each, members) for each in members],
    }


def _member(record: model.Member, members: Sequence[model.Member]) -> View:
    return {
        **_fields(record, 'id', 'role', 'stage', 'volume_id', 'volume_name'),
        **_fields(record, 'backend', 'state', 'status_reason', 'partial'),
        **_fields(record, 'bytes_left', 'bytes_total', 'lost'),
        'differs': replication.difference(members, record),
        'rebuild_ordered': record.rebuild_id is not None,
        'replace_ordered': record.unwanted,
        'synced_at': record.synced_at and _time(record.synced_at),
        'failed_at': record.failed_at and _time(record.failed_at),
    }


def verification(req: Request, record: model.Verification) -> View:
    view = {
        **_fields(record, 'id', 'binding_id', 'state', 'status_reason'),
        **_fields(record, 'bytes_done', 'bytes_total', 'differences'),
        'ranges': list(record.ranges),
        'created_at': _time(record.created_at),
        'finished_at': record.finished_at and _time(record.finished_at),
    }
    if req.version >= microversion.V1_6:
        scrubs = record.lost_blocks is not None
        view['damaged_blocks'] = record.differences if scrubs else None
        view['lost_blocks'] = record.lost_blocks
    return view


def conversion(req: Request, record: model.Conversion) -> View:
    return {
        **_resource(record),
        **_fields(record, 'direction', 'chain_id', 'binding_id'),
        **_fields(record, 'volume_id', 'volume_name'),
        **_fields(record, 'plain_volume_id', 'plain_volume_name'),
        **_fields(record, 'phase', 'bytes_done', 'bytes_total'),
    }


def incident(record: model.Incident, clean: model.Snapshot | None) -> View:
    return {
        **_of_volume(record),
        **_fields(record, 'state', 'held', 'damaged', 'listed', 'evidence'),
        **_fields(record, 'restored_volume_id', 'decided_by'),
        'started_at': _time(record.started_at),
        'decided_at': record.decided_at and _time(record.decided_at),
        'clean_snapshot_id': clean and clean.id,
        'clean_snapshot_at': clean and _time(clean.created_at),
    }


def damaged_file(file: model.DamagedFile) -> View:
    path = file.path.decode(errors='replace')
    exact = path.encode() == file.path
    return {
        **file.details,
        'path': path,
        'path_hex': None if exact else file.path.hex(),
    }


def snapshot(req: Request, record: model.Snapshot) -> View:
    view = {
        **_of_volume(record),
        **_fields(record, 'state', 'status_reason', 'clean'),
        **_fields(record, 'incident_id', 'storage_id', 'coverage'),
        'stored_through': services(record.services),
        'ready_at': record.ready_at and _time(record.ready_at),
    }
    if req.version >= microversion.V1_6:
        view |= _fields(record, 'name', 'kind', 'manual', 'created_by')
        view |= _fields(record, 'store_binding_id', 'parent_id', 'size')
        view['found'] = record.found
    return view


def key(record: model.KeptKey, needed_by: str | None) -> View:
    return {
        **_fields(record, 'id', 'project_id', 'volume_id', 'chain_id'),
        **_fields(record, 'key_ref', 'spent'),
        'needed': needed_by is not None,
        'needed_by': needed_by,
        'created_at': _time(record.created_at),
    }


def settings(project: model.Project) -> View:
    return _fields(project, 'default_chain_id', 'require_binding')


def middlebox(req: Request, record: model.Middlebox) -> View:
    view = {
        **_resource(record),
        **_fields(record, 'chain_id', 'position', 'operating_status'),
        **_infrastructure(req, record, 'compute_id', 'address'),
    }
    if req.version >= microversion.V1_2:
        view |= _fields(record, 'image', 'standby')
        view['services'] = services(record.services)
    return view


def statistics(
    record: model.Binding,
    samples: Sequence[box.Sample],
    reason: str | None = None,
) -> View:
    now = model.now()
    return {
        'binding_id': record.id,
        'interval': box.SAMPLE_SECONDS,
        'samples': [_sample(each, now) for each in samples],
        'reason': reason,
    }


def _sample(sample: box.Sample, now: datetime.datetime) -> View:
    def rate(count: int) -> float:
        return round(count * 1000 / sample.length_ms, 3)

    def latency(total_us: int, count: int) -> float | None:
        measured = total_us and count
        return round(total_us / count / 1000, 3) if measured else None

    return {
        'time': _time(now - datetime.timedelta(milliseconds=sample.age_ms)),
        'seconds': sample.length_ms / 1000,
        'read_iops': rate(sample.reads),
        'write_iops': rate(sample.writes),
        'read_bytes_per_second': rate(sample.read_bytes),
        'write_bytes_per_second': rate(sample.written_bytes),
        'read_latency_ms': latency(sample.read_us, sample.reads),
        'write_latency_ms': latency(sample.write_us, sample.writes),
        'errors': sample.errors,
    }


def kit_snapshot(record: model.Snapshot) -> View:
    return {
        **_fields(record, 'version', 'name', 'volume_name', 'key_ref'),
        'created_at': _time(record.created_at),
    }


def leakage(found: box.Leakage, encrypted: bool) -> View:
    ended = datetime.datetime.fromtimestamp(found.time_ms / 1000, datetime.UTC)
    return {
        **_fields(found, 'basis', 'coverage', 'coverage_reason', 'members'),
        **_fields(found, 'parity', 'block_size', 'files', 'bytes'),
        'files_left_out': found.files_left_out,
        'measured_at': _time(ended),
        'encrypted': encrypted,
        'rows': [_leak(each) for each in found.rows],
    }


def _leak(row: box.Leak) -> View:
    return {'captured': row.captured} | {
        name.removesuffix('_ppb'): count and count / 1e9
        for name, count in vars(row).items()
        if name.endswith('_ppb')
    }


def gateway(found: Gateway, chains: Sequence[model.Chain]) -> View:
    failures = {report.chain_id: report.error for report in found.failures}
    listed = [
        _fields(each, 'id', 'name', 'project_id')
        | {'error': failures.pop(each.id, None)}
        for each in chains
    ]
    strays = (f'chain {name}: {error}' for name, error in failures.items())
    return {
        'host': found.host,
        'alive': found.silence is None,
        'reason': found.silence or next(strays, None),
        'chains': listed,
    }


def log_line(line: LogLine, binding: model.Binding | None) -> View:
    return {
        **_fields(line, 'time', 'binding_id', 'text'),
        'volume_id': binding and binding.volume_id,
        'volume_name': binding and binding.volume_name,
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
        # Storage with no CHAP has none behind a forward or passive chain.
        'chap_name': record.chap_name or None,
        'chap_secret': record.chap_secret or None,
    }


def event(req: Request, record: model.Event) -> View:
    view = {
        **_fields(record, 'id', 'project_id', 'chain_id', 'binding_id'),
        **_fields(record, 'volume_id', 'epoch', 'sequence'),
        **_fields(record, 'service', 'type', 'severity', 'details'),
        'time': _time(record.time),
        'created_at': _time(record.created_at),
    }
    if req.version >= microversion.V1_2:
        view['middlebox_id'] = record.middlebox_id or None
    return view


def webhook(req: Request, record: model.Webhook) -> View:
    url = parse.urlsplit(record.url)
    if not req.may(policies.webhook.UPDATE, record.project_id):
        url = url._replace(path='/...', query='', fragment='')
    pending = record.pending or {}
    times = 'created_at', 'delivered_at', 'next_attempt_at'
    return {
        **_fields(record, 'id', 'project_id', 'name', 'filters'),
        **_fields(record, 'failures', 'status_reason'),
        **{k: t and _time(t) for k, t in _fields(record, *times).items()},
        'url': url.geturl(),
        'status': 'FAILING' if record.failures else 'OK',
        'missed': record.missed + pending.get('missed', 0),
    }


def service_type(req: Request, kind: ServiceType) -> View:
    options = kind.options
    if req.version >= microversion.V1_5:
        options += (BOX,)
    view = {
        **_fields(kind, 'name', 'description', 'available'),
        **_fields(kind, 'formats', 'needs_key'),
        'options': [_option(req, kind, option) for option in options],
    }
    if req.version >= microversion.V1_2:
        view |= _fields(kind, 'transforms', 'passive', 'image')
        view['plugin'] = kind.path
        view['provisioning_status'] = model.ProvisioningStatus.ACTIVE
        view |= dict.fromkeys(['project_id', 'status_reason', 'created_at'])
    return view


def plugin(req: Request, record: model.Plugin) -> View:
    return {
        **service_type(req, record.service_type),
        **_fields(record, 'provisioning_status', 'status_reason'),
        'project_id': record.project_id,
        'created_at': _time(record.created_at),
    }


def _option(req: Request, kind: ServiceType, option: Option) -> View:
    view = _fields(option, 'name', 'description', 'repeatable')
    view['expected'] = option.expectation
    if req.version >= microversion.V1_2:
        view |= _fields(option, 'default', 'required')
        view['choices'] = list(option.choices) or None
    if req.version >= microversion.V1_5:
        pattern = parts.anchored(option.pattern)
        view['pattern'] = None if option.choices else pattern
        view['adjustable'] = option.adjustable or not kind.shapes_data
    return view


def _resource(record: model.Resource) -> View:
    return {
        **_fields(record, 'id', 'project_id'),
        **_fields(record, 'provisioning_status', 'status_reason', 'deleting'),
        'created_at': _time(record.created_at),
        'updated_at': _time(record.updated_at),
    }


def _of_volume(record: model.Incident | model.Snapshot) -> View:
    return {
        **_fields(record, 'id', 'project_id', 'chain_id', 'binding_id'),
        **_fields(record, 'volume_id', 'volume_name'),
        'created_at': _time(record.created_at),
    }


def _fields(record: object, *names: str) -> View:
    return {name: getattr(record, name) for name in names}


def _infrastructure(req: Request, record: object, *names: str) -> View:
    if req.sees_infrastructure:
        return _fields(record, *names)
    return dict.fromkeys(names)


def ago(ms: int) -> str:
    return _time(model.now() - datetime.timedelta(milliseconds=ms))


def _time(moment: datetime.datetime) -> str:
    return moment.isoformat(timespec='microseconds').replace('+00:00', 'Z')
