"""Calls to a box agent. A box runs tenant code, so no reply is trusted."""

from collections.abc import Iterator
import contextlib
import http.client
import itertools
import json
from typing import Any
from urllib import parse

import jsonschema

from storm import model
from storm.model import errors
from storm.pki import authority
from storm.pki import tls
from storm.rpc import box
from storm.rpc import box_clock
from storm.rpc import box_transport
from storm.rpc.box_transport import Endpoint as Endpoint
from storm.rpc.box_transport import Reply

#: For a whole call, however slowly the box doles out its reply.
CALL_TIMEOUT = 10.0
#: On top of that, for a busy box to flush new orders to its disk.
LOAD_WAIT = 20.0
MAX_EVENTS = 8192
#: In one page of an incident.
MAX_FILES = 4096
#: In one page of differences.
MAX_RANGES = 4096


def _object(
    optional: dict[str, Any] | None = None, /, **properties: Any
) -> dict[str, Any]:
    return {
        'type': 'object',
        'properties': properties | (optional or {}),
        'required': list(properties),
    }


def _text(length: int, *other_types: str) -> dict[str, Any]:
    return {'type': ['string', *other_types], 'maxLength': length}


def _array(items: dict[str, Any], length: int) -> dict[str, Any]:
    return {'type': 'array', 'maxItems': length, 'items': items}


_NUMBER = {'type': 'integer', 'minimum': 0, 'maximum': 1 << 62}
_DIGEST = {**_text(64), 'pattern': r'^[0-9a-f]+\Z'}
_FLAG = {'type': 'boolean'}
_REASON = _text(box.MAX_REASON_LENGTH, 'null')
_UUID = {
    **_text(36),
    'pattern': r'^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\Z',
}
_TIME = {**_NUMBER, 'maximum': box_clock.LATEST}
_COUNT = {**_NUMBER, 'maximum': (1 << 31) - 1}
_BIT = {'enum': [0, 1]}
_PATH = _text(64 << 10)
_HEX = {**_PATH, 'pattern': r'^([0-9a-f]{2})*\Z'}
_MONITOR = _object(
    epoch=_NUMBER,
    coverage={'enum': list(box.Coverage)},
    coverage_reason=_REASON,
    suspect_ms=_TIME,
    incident={**_UUID, 'type': ['string', 'null']},
    started_ms=_TIME,
    damaged=_COUNT,
    held=_FLAG,
    error=_REASON,
)
_NAME = {'type': 'string', 'pattern': box.NAME_PATTERN}
# The record may know of members that the orders lack.
_MAX_LISTED = 2 * box.MAX_MEMBERS + box.MAX_RETIRED
_COPY = _object(
    name=_NAME,
    state={'enum': list(box.CopyState)},
    reason=_REASON,
    partial=_FLAG,
    connected=_FLAG,
    size=_NUMBER,
    bytes_left=_NUMBER,
    bytes_total=_NUMBER,
    bytes_repaired=_NUMBER,
)
_WITNESS = _object(
    name=_NAME, state={'enum': list(box.WitnessState)}, reason=_REASON
)
_VERIFICATION = _object(
    id=_NAME,
    state={'enum': list(box.VerifyState)},
    reason=_REASON,
    bytes_done=_NUMBER,
    bytes_total=_NUMBER,
    differences=_COUNT,
)
_REPLICATION = _object(
    health={'enum': list(box.Health)},
    reason=_REASON,
    copies=_array(_COPY, _MAX_LISTED),
    witnesses=_array(_WITNESS, _MAX_LISTED),
    verification={**_VERIFICATION, 'type': ['object', 'null']},
    verify_error=_REASON,
    rebuild_answered={**_NAME, 'type': ['string', 'null']},
    rebuild_error=_REASON,
)
_STATUS = _object(
    {
        'revision': _NUMBER,
        'now_ms': _TIME,
        'forwarding': _FLAG,
        'descriptions': _array(
            _object(
                path=_text(4096),
                declaration={'type': ['object', 'null']},
                error=_REASON,
            ),
            box.MAX_DESCRIPTIONS,
        ),
        'verdict': {
            **_object(digest=_DIGEST, error=_REASON),
            'type': ['object', 'null'],
        },
    },
    generation=_NUMBER,
    volumes=_array(
        _object(
            {
                'rescanned': _NUMBER,
                'keys_settled': _FLAG,
                'key_error': _REASON,
                'header_digest': {**_DIGEST, 'type': ['string', 'null']},
                'phase': {'enum': [*box.Phase, None]},
                'bytes_done': _NUMBER,
                'bytes_total': _NUMBER,
                'checkpoint': _NUMBER,
                'crashing': _REASON,
                'monitor': {**_MONITOR, 'type': ['object', 'null']},
                'silence': _REASON,
                'replication': {**_REPLICATION, 'type': ['object', 'null']},
                'doubt': {'enum': [*box.Doubt, None]},
                'unreached': _array(_NAME, 2 * box.MAX_MEMBERS),
            },
            binding_id=_text(36),
            digest=_text(64, 'null'),
            state={'enum': list(box.State)},
            reason=_REASON,
            lacks_key=_FLAG,
            size={**_NUMBER, 'type': ['integer', 'null']},
        ),
        # Those that are stopping come on top of those that are wanted.
        2 * box.MAX_VOLUMES,
    ),
)
# A schema is too slow for the events of a busy monitor: see _events.
_EVENTS = {'type': 'array', 'maxItems': MAX_EVENTS}
_NEWS = _object(
    {'ahead': _EVENTS},
    status_tag=_text(64),
    batch=_text(64, 'null'),
    events=_EVENTS,
)
_EVIDENCE = _object(
    signal=_text(64), files=_COUNT, message=_text(box.MAX_REASON_LENGTH)
)
_FILE = _object(
    {'path_hex': _HEX, 'new_path': _PATH, 'new_path_hex': _HEX},
    path=_PATH,
    filesystem=_text(box.MAX_REASON_LENGTH),
    how=_text(64),
    time_ms=_TIME,
    held=_BIT,
)
_INCIDENT = _object(
    {'evidence': _array(_EVIDENCE, 32), 'files': _array(_FILE, MAX_FILES)},
    incident=_UUID,
    now_ms=_TIME,
    started_ms=_TIME,
    opened_ms=_TIME,
    held=_BIT,
    damaged=_COUNT,
    listed=_COUNT,
    next=_COUNT,
)
_RANGE = _object(
    offset=_NUMBER, length=_NUMBER, copies=_text(box.MAX_REASON_LENGTH)
)
_DIFFERENCES = _object(ranges=_array(_RANGE, MAX_RANGES), next=_NUMBER)
_HEADER = _object(
    digest=_DIGEST,
    size=_NUMBER,
    extents=_array(
        _object(offset=_NUMBER, data={'type': 'string'}),
        box.MAX_HEADER_EXTENTS,
    ),
)
_LOG = _object(
    lines=_array(
        _object(
            time={
                'type': 'string',
                'pattern': r'(?a)^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z\Z',
            },
            binding_id={**_text(36, 'null'), 'pattern': r'^[0-9a-f-]+\Z'},
            text=_text(box.MAX_LOG_LINE_BYTES),
        ),
        box.MAX_LOG_LINES,
    )
)
_SAMPLE = _object(
    age_ms={**_NUMBER, 'maximum': box.HISTORY_SECONDS * 1000},
    length_ms={**_COUNT, 'minimum': 1},
    reads=_NUMBER,
    writes=_NUMBER,
    read_bytes=_NUMBER,
    written_bytes=_NUMBER,
    errors=_NUMBER,
    read_us=_NUMBER,
    write_us=_NUMBER,
)
_SAMPLES = _object(samples=_array(_SAMPLE, box.MAX_SAMPLES))
_ERROR = _object(error={'type': 'string'})
_MALFORMED = 'the reply of the middle-box is malformed'


class BoxError(Exception):
    """The box did not answer, refused, or answered nonsense."""


class CertificateExpired(BoxError):
    """The box was away for too long. :meth:`BoxClient.renew` mends that."""


class BoxClient:
    def __init__(self, pki: authority.Authority) -> None:
        self._pki = pki
        self._transport = box_transport.Transport()

    def status(self, endpoint: Endpoint) -> box.Status:
        sent = box_clock.now()
        return _status(self._call(endpoint, 'GET', '/v1/status'), sent)

    def load(self, endpoint: Endpoint, wanted: box.Wanted) -> box.Status:
        body, sent = wanted.to_dict(), box_clock.now()
        reply = self._call(endpoint, 'PUT', '/v1/wanted', body, LOAD_WAIT)
        return _status(reply, sent)

    def header(self, endpoint: Endpoint, binding_id: str) -> box.Header:
        """Fetch the header of a volume whose status has a header digest."""
        body = {'binding_id': binding_id}
        reply = self._call(
            endpoint, 'POST', '/v1/header', body, box.HEADER_SECONDS
        )
        try:
            return box.Header.from_dict(_read(reply, _HEADER))
        except ValueError as error:
            raise BoxError(
                f'the middle-box sent a bad header backup: {error}'
            ) from None

    def incident(
        self, endpoint: Endpoint, binding_id: str, offset: int = 0
    ) -> box.Incident:
        """Fetch the open incident, with its damaged files from an offset."""
        body = {'binding_id': binding_id, 'offset': offset}
        sent = box_clock.now()
        reply = self._call(endpoint, 'POST', '/v1/incident', body)
        page = _read(reply, _INCIDENT)
        correct = box_clock.Correction(sent, page['now_ms'])
        for file in page.get('files', []):
            file['time_ms'] = correct(file['time_ms'])
        return box.Incident(
            id=page['incident'],
            started_ms=correct(page['started_ms']),
            opened_ms=correct(page['opened_ms']),
            held=bool(page['held']),
            damaged=int(page['damaged']),
            listed=int(page['listed']),
            next=int(page['next']),
            evidence=_known(page.get('evidence', []), _EVIDENCE),
            files=_known(page.get('files', []), _FILE),
        )

    def differences(
        self, endpoint: Endpoint, binding_id: str, offset: int = 0
    ) -> box.Differences:
        """Fetch a page of the ranges in which a volume's copies differ."""
        body = {'binding_id': binding_id, 'offset': offset}
        reply = self._call(endpoint, 'POST', '/v1/differences', body)
        page = _read(reply, _DIFFERENCES)
        if 0 < page['next'] <= offset:
            raise BoxError(_MALFORMED)
        return box.Differences(
            ranges=tuple(
                box.Difference(
                    offset=int(each['offset']),
                    length=int(each['length']),
                    copies=_printable(each['copies']),
                )
                for each in page['ranges']
            ),
            next=int(page['next']),
        )

    @contextlib.contextmanager
    def frozen(
        self, endpoint: Endpoint, binding_id: str, seconds: int
    ) -> Iterator[None]:
        """Keep a monitored volume's writes waiting, for so long at most.

        :raises BoxError: also on the way out, unless it is certain that
            nothing was written meanwhile.
        """

        def call(path: str, wait: float = 0, **fields: int) -> None:
            body = {'binding_id': binding_id, **fields}
            _read(self._call(endpoint, 'POST', path, body, wait), _object())

        call('/v1/freeze', box.FREEZE_WAIT_SECONDS, seconds=seconds)
        try:
            yield
        except BaseException:
            with contextlib.suppress(BoxError):
                call('/v1/thaw')
            raise
        call('/v1/thaw')

    def log(
        self, endpoint: Endpoint, binding_id: str | None, lines: int
    ) -> tuple[box.LogLine, ...]:
        """Fetch the last lines of one volume's log, or of the whole box's."""
        body = {'binding_id': binding_id, 'lines': lines}
        found = _read(self._call(endpoint, 'POST', '/v1/log', body), _LOG)
        return tuple(
            box.LogLine(
                time=line['time'],
                binding_id=line['binding_id'],
                text=model.printable(line['text']),
            )
            for line in found['lines'][:lines]
        )

    def samples(
        self, endpoint: Endpoint, binding_id: str, seconds: int
    ) -> list[box.Sample] | None:
        """Fetch a volume's samples of the last seconds, oldest first.

        None means that the agent is too old to keep any.
        """
        # In the URL: an old agent would hang up on a body that it leaves.
        query = parse.urlencode({'binding_id': binding_id, 'seconds': seconds})
        reply = self._call(endpoint, 'GET', f'/v1/statistics?{query}')
        if reply.code == http.HTTPStatus.NOT_FOUND:
            return None
        samples = [
            box.Sample(**{name: int(value) for name, value in each.items()})
            for each in _known(_read(reply, _SAMPLES)['samples'], _SAMPLE)
        ]
        if any(a.age_ms <= b.age_ms for a, b in itertools.pairwise(samples)):
            raise BoxError(_MALFORMED)
        return samples

    def renew(self, endpoint: Endpoint, identity: str) -> None:
        """Give a box a new identity, even if its old one has expired."""
        body = {'identity': identity}
        reply = self._call(
            endpoint, 'PUT', '/v1/identity', body, accept_expired=True
        )
        # They would go on showing the old certificate.
        self._transport.forget(endpoint)
        _read(reply, _object())

    def poll(
        self,
        endpoint: Endpoint,
        status_tag: str | None,
        acknowledged: str | None,
        wait: float,
    ) -> box.News:
        body = {
            'status_tag': status_tag,
            'acknowledged': acknowledged,
            'wait': wait,
        }
        reply = self._call(endpoint, 'POST', '/v1/poll', body, wait)
        news = _read(reply, _NEWS)
        return box.News(
            status_tag=news['status_tag'],
            batch=news['batch'],
            events=_events(news['events']),
            ahead=_events(news.get('ahead', [])),
        )

    def _call(
        self,
        endpoint: Endpoint,
        method: str,
        path: str,
        body: object = None,
        wait: float = 0,
        *,
        accept_expired: bool = False,
    ) -> Reply:
        context = self._pki.conductor_context(accept_expired=accept_expired)
        data = None if body is None else json.dumps(body).encode()
        request = box_transport.Request(
            method, path, data, CALL_TIMEOUT + wait
        )
        try:
            return self._transport.send(endpoint, context, request)
        except (OSError, ValueError, http.client.HTTPException) as error:
            if tls.is_about_expiry(error):
                raise CertificateExpired(
                    'the certificate of the middle-box has expired'
                ) from None
            cause = _printable(str(error) or type(error).__name__)
            raise BoxError(
                f'the middle-box does not answer: {cause}'
            ) from None


def _printable(text: str) -> str:
    """Make a box's words fit for a status, a terminal and a log."""
    clipped = text[: box.MAX_REASON_LENGTH]
    return ''.join(c if c.isprintable() else '?' for c in clipped)


def _read(reply: Reply, schema: dict[str, Any]) -> Any:
    if len(reply.data) > box.MAX_BODY_BYTES:
        raise BoxError('the reply of the middle-box is too long')
    succeeded = reply.code == http.HTTPStatus.OK
    validator = jsonschema.Draft7Validator(schema if succeeded else _ERROR)
    try:
        document = json.loads(reply.data)
        validator.validate(document)
    except (ValueError, RecursionError, jsonschema.ValidationError):
        raise BoxError(_MALFORMED) from None
    if not succeeded:
        cause = _printable(document['error'])
        raise BoxError(f'the middle-box refused: {cause}')
    return document


def _events(pairs: list[Any]) -> tuple[tuple[str, str], ...]:
    for pair in pairs:
        match pair:
            case [str(), str(line)] if len(line) <= box.MAX_EVENT_BYTES:
                continue
        raise BoxError(_MALFORMED)
    return tuple(map(tuple, pairs))


def _known(
    items: list[dict[str, Any]], schema: dict[str, Any]
) -> tuple[dict[str, Any], ...]:
    """Leave out the fields that the schema has not checked."""
    names = schema['properties']
    return tuple({k: v for k, v in i.items() if k in names} for i in items)


def _status(reply: Reply, sent: int) -> box.Status:
    document = _read(reply, _STATUS)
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
    return None if text is None else _printable(text)


def _description(data: dict[str, Any]) -> box.Description:
    """A bad declaration spoils its own answer, and not the whole status."""
    path, declaration = data['path'], data['declaration']
    if declaration is None:
        error = _printable(data['error'] or 'the plugin declared nothing')
        return box.Description(path=path, error=error)
    try:
        checked = model.Declaration.from_dict(declaration)
    except errors.InvalidService as invalid:
        return box.Description(path=path, error=_printable(str(invalid)))
    return box.Description(path=path, declaration=_tidy(checked.to_dict()))


def _tidy(value: Any) -> Any:
    """Make all the texts in a document printable."""
    match value:
        case dict():
            return {name: _tidy(part) for name, part in value.items()}
        case list():
            return [_tidy(item) for item in value]
        case str():
            return _printable(value)
    return value


def _volume_status(
    data: dict[str, Any], correct: box_clock.Correction
) -> box.VolumeStatus:
    phase, monitor = data.get('phase'), data.get('monitor')
    replication, doubt = data.get('replication'), data.get('doubt')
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
        doubt=doubt and box.Doubt(doubt),
        unreached=tuple(data.get('unreached', ())),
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


def _replication_status(data: dict[str, Any]) -> box.ReplicationStatus:
    verification = data['verification']
    return box.ReplicationStatus(
        health=box.Health(data['health']),
        reason=_reason(data['reason']),
        copies=tuple(map(_copy_status, data['copies'])),
        witnesses=tuple(
            box.WitnessStatus(
                name=each['name'],
                state=box.WitnessState(each['state']),
                reason=_reason(each['reason']),
            )
            for each in data['witnesses']
        ),
        verification=verification and _verification(verification),
        verify_error=_reason(data['verify_error']),
        rebuild_answered=data['rebuild_answered'],
        rebuild_error=_reason(data['rebuild_error']),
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
    )
