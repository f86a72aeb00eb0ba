"""Turns what a box says into checked, printable values."""

from collections.abc import Iterable
import dataclasses
import http
import itertools
import json
from typing import Any

import jsonschema

from storm import model
from storm.model import errors
from storm.rpc import box
from storm.rpc import box_clock
from storm.rpc import box_schemas
from storm.rpc.box_transport import Reply

MALFORMED = 'the reply of the middle-box is malformed'


class BoxError(Exception):
    """The box did not answer, refused, or answered nonsense."""


class Refused(BoxError):
    """A store said no, and did nothing. Asking again soon will not help."""


def printable(text: str) -> str:
    """Make a box's words fit for a status, a terminal and a log."""
    clipped = text[: box.MAX_REASON_LENGTH]
    return ''.join(c if c.isprintable() else '?' for c in clipped)


def read(reply: Reply, schema: dict[str, Any]) -> Any:
    if len(reply.data) > box.MAX_BODY_BYTES:
        raise BoxError('the reply of the middle-box is too long')
    succeeded = reply.code == http.HTTPStatus.OK
    validator = jsonschema.Draft7Validator(
        schema if succeeded else box_schemas.ERROR
    )
    try:
        document = json.loads(reply.data)
        validator.validate(document)
    except (ValueError, RecursionError, jsonschema.ValidationError):
        raise BoxError(MALFORMED) from None
    if not succeeded:
        cause = printable(document['error'])
        kind = Refused if document.get('final') else BoxError
        raise kind(f'the middle-box refused: {cause}')
    return document


def events(pairs: list[Any]) -> tuple[tuple[str, str], ...]:
    for pair in pairs:
        match pair:
            case [str(), str(line)] if len(line) <= box.MAX_EVENT_BYTES:
                continue
        raise BoxError(MALFORMED)
    return tuple(map(tuple, pairs))


def known(
    items: list[dict[str, Any]], schema: dict[str, Any]
) -> tuple[dict[str, Any], ...]:
    """Leave out the fields that the schema has not checked."""
    names = schema['properties']
    return tuple({k: v for k, v in i.items() if k in names} for i in items)


def status(reply: Reply, sent: int) -> box.Status:
    document = read(reply, box_schemas.STATUS)
    revision = int(document.get('revision', 1))
    verdict = document.get('verdict')
    correct = box_clock.Correction(sent, document.get('now_ms'))
    return box.Status(
        generation=int(document['generation']),
        volumes=tuple(_volume_status(v, correct) for v in document['volumes']),
        revision=revision,
        certificate_expiry=reply.certificate_expiry if revision > 1 else None,
        forwarding=document.get('forwarding', False),
        descriptions=tuple(
            map(_description, document.get('descriptions', ()))
        ),
        verdict=verdict
        and box.Verdict(
            digest=verdict['digest'], error=_reason(verdict['error'])
        ),
    )


def _reason(text: str | None) -> str | None:
    return None if text is None else printable(text)


def _description(data: dict[str, Any]) -> box.Description:
    """A bad declaration spoils its own answer, and not the whole status."""
    path, declaration = data['path'], data['declaration']
    if declaration is None:
        error = printable(data['error'] or 'the plugin declared nothing')
        return box.Description(path=path, error=error)
    try:
        checked = model.Declaration.from_dict(declaration)
    except errors.InvalidService as invalid:
        return box.Description(path=path, error=printable(str(invalid)))
    return box.Description(path=path, declaration=_tidy(checked.to_dict()))


def _tidy(value: Any) -> Any:
    """Make all the texts in a document printable, and its numbers whole."""
    match value:
        case dict():
            return {name: _tidy(part) for name, part in value.items()}
        case list() | tuple():
            return [_tidy(item) for item in value]
        case str():
            return printable(value)
        case float():
            return int(value)
    return value


def _volume_status(
    data: dict[str, Any], correct: box_clock.Correction
) -> box.VolumeStatus:
    phase, monitor = data.get('phase'), data.get('monitor')
    replication, doubt = data.get('replication'), data.get('doubt')
    dispersal, store = data.get('dispersal'), data.get('store')
    return box.VolumeStatus(
        binding_id=data['binding_id'],
        digest=data['digest'],
        state=box.State(data['state']),
        reason=_reason(data['reason']),
        lacks_key=data['lacks_key'],
        size=data['size'] and int(data['size']),
        rescanned=int(data.get('rescanned', 0)),
        keys_settled=data.get('keys_settled', False),
        key_error=_reason(data.get('key_error')),
        header_digest=data.get('header_digest'),
        phase=phase and box.Phase(phase),
        bytes_done=int(data.get('bytes_done', 0)),
        bytes_total=int(data.get('bytes_total', 0)),
        checkpoint=int(data.get('checkpoint', 0)),
        crashing=_reason(data.get('crashing')),
        monitor=monitor and _monitor_status(monitor, correct),
        silence=_reason(data.get('silence')),
        replication=replication and _replication_status(replication),
        dispersal=dispersal and _dispersal_status(dispersal),
        store=store and _store_status(store),
        doubt=doubt and box.Doubt(doubt),
        unreached=tuple(data.get('unreached', ())),
        has_log=data.get('has_log', False),
        log_error=_reason(data.get('log_error')),
    )


def _monitor_status(
    data: dict[str, Any], correct: box_clock.Correction
) -> box.MonitorStatus:
    return box.MonitorStatus(
        epoch=int(data['epoch']),
        coverage=box.Coverage(data['coverage']),
        coverage_reason=_reason(data['coverage_reason']),
        suspect_ms=correct(data['suspect_ms']),
        incident=data['incident'],
        started_ms=correct(data['started_ms']),
        damaged=int(data['damaged']),
        held=data['held'],
        error=_reason(data['error']),
    )


def _health(data: dict[str, Any]) -> dict[str, Any]:
    return {
        'health': box.Health(data['health']),
        'reason': _reason(data['reason']),
    }


def _errands(data: dict[str, Any]) -> dict[str, Any]:
    verification = data['verification']
    return {
        'verification': verification and _verification(verification),
        'verify_error': _reason(data['verify_error']),
        'rebuild_answered': data['rebuild_answered'],
        'rebuild_error': _reason(data['rebuild_error']),
    }


def _numbers(data: dict[str, Any], *names: str) -> dict[str, Any]:
    """A schema takes 1.0 for an integer."""
    return {n: None if data[n] is None else int(data[n]) for n in names}


def _replication_status(data: dict[str, Any]) -> box.ReplicationStatus:
    return box.ReplicationStatus(
        **_health(data),
        **_errands(data),
        copies=tuple(map(_copy_status, data['copies'])),
        witnesses=tuple(
            box.WitnessStatus(
                name=each['name'],
                state=box.WitnessState(each['state']),
                reason=_reason(each['reason']),
            )
            for each in data['witnesses']
        ),
    )


def _copy_status(data: dict[str, Any]) -> box.CopyStatus:
    return box.CopyStatus(
        name=data['name'],
        state=box.CopyState(data['state']),
        reason=_reason(data['reason']),
        partial=data['partial'],
        connected=data['connected'],
        size=int(data['size']),
        bytes_left=int(data['bytes_left']),
        bytes_total=int(data['bytes_total']),
        bytes_repaired=int(data['bytes_repaired']),
    )


def _verification(data: dict[str, Any]) -> box.Verification:
    return box.Verification(
        id=data['id'],
        state=box.VerifyState(data['state']),
        reason=_reason(data['reason']),
        bytes_done=int(data['bytes_done']),
        bytes_total=int(data['bytes_total']),
        differences=int(data['differences']),
        lost_blocks=int(data.get('lost_blocks', 0)),
    )


def _dispersal_status(data: dict[str, Any]) -> box.DispersalStatus:
    return box.DispersalStatus(
        **_health(data),
        **_errands(data),
        **_numbers(data, 'parity', 'block_size', 'bytes_to_move'),
        members=tuple(
            box.MemberStatus(
                name=printable(each['name']),
                state=box.CopyState(each['state']),
                reason=_reason(each['reason']),
                retiring=each['retiring'],
                connected=each['connected'],
                **_numbers(each, 'size', 'damaged_blocks'),
            )
            for each in data['members']
        ),
    )


def _store_status(data: dict[str, Any]) -> box.StoreStatus:
    return box.StoreStatus(
        **_health(data),
        **_numbers(data, 'bytes_capacity', 'bytes_used', 'bytes_mapped'),
        **_numbers(data, 'bytes_saved', 'revision', 'version_count'),
        services=tuple(data['services']),
        full=data['full'],
        generation=int(data['generation']),
        exports=tuple(data['exports']),
    )


def version(
    data: dict[str, Any], correct: box_clock.Correction
) -> box.Version:
    return box.Version(
        name=data['name'],
        kind=box.VersionKind(data['kind']),
        parent=data['parent'],
        origin=data['origin'],
        time_ms=correct(data['time_ms']),
        **_numbers(data, 'size', 'generation'),
    )


def versions(reply: Reply, sent: int) -> box.Versions:
    """Read a tree, in which following parents is sure to end."""
    document = read(reply, box_schemas.VERSIONS)
    correct = box_clock.Correction(sent, document['now_ms'])
    found: dict[str, box.Version] = {}
    for data in document['versions']:
        each = version(data, correct)
        if each.name in found or (each.parent and each.parent not in found):
            raise BoxError(MALFORMED)
        found[each.name] = each
    if box.FIRST_VERSION not in found:
        raise BoxError(MALFORMED)
    return box.Versions(
        revision=int(document['revision']), versions=tuple(found.values())
    )


def leakage(reply: Reply, sent: int) -> box.Leakage | None:
    document = read(reply, box_schemas.MEASUREMENT)
    if (data := document['leakage']) is None:
        return None
    rows = tuple(
        box.Leak(**_numbers(each, *box_schemas.LEAK['required']))
        for each in data['rows']
    )
    captured = [each.captured for each in rows]
    if captured != list(range(1, int(data['members']) + 1)):
        raise BoxError(MALFORMED)
    correct = box_clock.Correction(sent, document['now_ms'])
    return box.Leakage(
        **_numbers(data, 'members', 'parity', 'block_size'),
        **_numbers(data, 'files', 'bytes', 'files_left_out'),
        time_ms=correct(data['time_ms']),
        basis=box.Basis(data['basis']),
        encrypted=data['encrypted'],
        transforms=tuple(map(printable, data['transforms'])),
        coverage=data['coverage'],
        coverage_reason=_reason(data['coverage_reason']),
        rows=rows,
        spread=tuple(
            box.Spread(**_numbers(each, *box_schemas.SPREAD['required']))
            for each in data['spread']
        ),
    )


def insight(reply: Reply) -> box.Insight:
    """Read a report whose rows are in order, and so each there once."""
    said = box.Insight.from_dict(read(reply, box_schemas.INSIGHT))
    found = box.Insight.from_dict(_tidy(dataclasses.asdict(said)))
    if traffic := found.traffic:
        _require_ascending(each.io_class for each in traffic.classes)
        _require_ascending(
            edge
            for each in traffic.lifetimes
            for edge in (each.from_ms, each.to_ms - 0.5)
        )
    if cache := found.cache:
        _require_ascending(each.io_class for each in cache.classes)
        _require_ascending(box.SHARES.index(e.share) for e in cache.shares)
    return found


def _require_ascending(numbers: Iterable[float]) -> None:
    if any(a >= b for a, b in itertools.pairwise(numbers)):
        raise BoxError(MALFORMED)
