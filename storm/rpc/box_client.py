"""Calls to a box agent. A box runs tenant code, so no reply is trusted."""

from collections.abc import Iterator
import contextlib
import http.client
import itertools
import json
from urllib import parse

from storm import model
from storm.pki import authority
from storm.pki import tls
from storm.rpc import box
from storm.rpc import box_clock
from storm.rpc import box_replies
from storm.rpc import box_schemas
from storm.rpc import box_transport
from storm.rpc.box_replies import BoxError as BoxError
from storm.rpc.box_replies import Refused as Refused
from storm.rpc.box_transport import Endpoint as Endpoint
from storm.rpc.box_transport import Reply

#: For a whole call, however slowly the box doles out its reply.
CALL_TIMEOUT = 10.0
#: On top of that, for a busy box to flush new orders to its disk.
LOAD_WAIT = 20.0


class CertificateExpired(BoxError):
    """The box was away for too long. :meth:`BoxClient.renew` mends that."""


class BoxClient:
    def __init__(self, pki: authority.Authority) -> None:
        self._pki = pki
        self._transport = box_transport.Transport()

    def status(self, endpoint: Endpoint) -> box.Status:
        sent = box_clock.now()
        return box_replies.status(
            self._call(endpoint, 'GET', '/v1/status'), sent
        )

    def load(self, endpoint: Endpoint, wanted: box.Wanted) -> box.Status:
        body, sent = wanted.to_dict(), box_clock.now()
        reply = self._call(endpoint, 'PUT', '/v1/wanted', body, LOAD_WAIT)
        return box_replies.status(reply, sent)

    def header(self, endpoint: Endpoint, binding_id: str) -> box.Header:
        """Fetch the header of a volume whose status has a header digest."""
        body = {'binding_id': binding_id}
        reply = self._call(
            endpoint, 'POST', '/v1/header', body, box.HEADER_SECONDS
        )
        try:
            return box.Header.from_dict(
                box_replies.read(reply, box_schemas.HEADER)
            )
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
        page = box_replies.read(reply, box_schemas.INCIDENT)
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
            evidence=box_replies.known(
                page.get('evidence', []), box_schemas.EVIDENCE
            ),
            files=box_replies.known(page.get('files', []), box_schemas.FILE),
        )

    def differences(
        self, endpoint: Endpoint, binding_id: str, offset: int = 0
    ) -> box.Differences:
        """Fetch a page of the ranges in which a volume's copies differ."""
        body = {'binding_id': binding_id, 'offset': offset}
        reply = self._call(endpoint, 'POST', '/v1/differences', body)
        page = box_replies.read(reply, box_schemas.DIFFERENCES)
        if 0 < page['next'] <= offset:
            raise BoxError(box_replies.MALFORMED)
        return box.Differences(
            ranges=tuple(
                box.Difference(
                    offset=int(each['offset']),
                    length=int(each['length']),
                    copies=box_replies.printable(each['copies']),
                )
                for each in page['ranges']
            ),
            next=int(page['next']),
        )

    def versions(self, endpoint: Endpoint, binding_id: str) -> box.Versions:
        """Fetch the whole tree of the store that a volume has or lives in."""
        body, sent = {'binding_id': binding_id}, box_clock.now()
        reply = self._call(endpoint, 'POST', '/v1/versions', body)
        return box_replies.versions(reply, sent)

    def take_snapshot(
        self,
        endpoint: Endpoint,
        binding_id: str,
        name: str,
        of: str | None = None,
    ) -> box.Version:
        """Take a snapshot of a store's volume or of a clone, once.

        It is durable when this returns, and the status has the new revision.
        After any error but :class:`Refused` it may exist, so repeat the call.

        :param of: another volume of the same store, which needs no orders.
        """
        body = {'binding_id': binding_id, 'name': name, 'of': of}
        sent = box_clock.now()
        reply = self._call(
            endpoint, 'POST', '/v1/snapshot', body, box.VERSION_SECONDS
        )
        document = box_replies.read(reply, box_schemas.SNAPSHOT)
        correct = box_clock.Correction(sent, document['now_ms'])
        made = box_replies.version(document['version'], correct)
        if (made.name, made.kind) != (name, box.VersionKind.SNAPSHOT):
            raise BoxError(box_replies.MALFORMED)
        return made

    def delete_version(
        self, endpoint: Endpoint, binding_id: str, name: str
    ) -> None:
        """Delete a version, if it exists, of the store that a volume is in.

        A clone that the box has orders for is refused: see :class:`box.Clone`.
        """
        body = {'binding_id': binding_id, 'name': name}
        reply = self._call(
            endpoint, 'POST', '/v1/delete-version', body, box.VERSION_SECONDS
        )
        box_replies.read(reply, box_schemas.ANYTHING)

    def leakage(
        self, endpoint: Endpoint, binding_id: str, measurement: str
    ) -> box.Leakage | None:
        """Start the measurement of that id, or fetch it. None: it still runs.

        A new id joins a measurement that is under way. Only the last is kept.
        """
        body = {'binding_id': binding_id, 'id': measurement}
        sent = box_clock.now()
        reply = self._call(endpoint, 'POST', '/v1/leakage', body)
        return box_replies.leakage(reply, sent)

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
            box_replies.read(
                self._call(endpoint, 'POST', path, body, wait),
                box_schemas.ANYTHING,
            )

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
        found = box_replies.read(
            self._call(endpoint, 'POST', '/v1/log', body), box_schemas.LOG
        )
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
            for each in box_replies.known(
                box_replies.read(reply, box_schemas.SAMPLES)['samples'],
                box_schemas.SAMPLE,
            )
        ]
        if any(a.age_ms <= b.age_ms for a, b in itertools.pairwise(samples)):
            raise BoxError(box_replies.MALFORMED)
        return samples

    def insight(
        self, endpoint: Endpoint, binding_id: str
    ) -> box.Insight | None:
        """Fetch what a volume's relay has counted. None: the agent is old."""
        query = parse.urlencode({'binding_id': binding_id})
        reply = self._call(endpoint, 'GET', f'/v1/insight?{query}')
        if reply.code == http.HTTPStatus.NOT_FOUND:
            return None
        return box_replies.insight(reply)

    def renew(self, endpoint: Endpoint, identity: str) -> None:
        """Give a box a new identity, even if its old one has expired."""
        body = {'identity': identity}
        reply = self._call(
            endpoint, 'PUT', '/v1/identity', body, accept_expired=True
        )
        # They would go on showing the old certificate.
        self._transport.forget(endpoint)
        box_replies.read(reply, box_schemas.ANYTHING)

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
        news = box_replies.read(reply, box_schemas.NEWS)
        return box.News(
            status_tag=news['status_tag'],
            batch=news['batch'],
            events=box_replies.events(news['events']),
            ahead=box_replies.events(news.get('ahead', [])),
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
            cause = box_replies.printable(str(error) or type(error).__name__)
            raise BoxError(
                f'the middle-box does not answer: {cause}'
            ) from None
