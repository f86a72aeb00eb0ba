"""A request as handlers see it, and the answers they give."""

from collections.abc import Mapping
import dataclasses
import functools
from typing import Any, Protocol, TypeVar

from oslo_config import cfg
from oslo_context import context as oslo_context
from oslo_policy import policy
import webob

from storm import db
from storm import model
from storm import policies
from storm.api import faults
from storm.api import microversion
from storm.api import validation
from storm.drivers.caller import Caller
from storm.drivers.keys import KeyDriver
from storm.drivers.volume import VolumeDriver
from storm.model import errors
from storm.rpc.box import Insight
from storm.rpc.box import Leakage
from storm.rpc.box import LogLine
from storm.rpc.box import Sample
from storm.rpc.steering import Gateway

R = TypeVar('R', bound=model.Record)


class Conductor(Protocol):
    def wake(self, chain_id: str) -> None:
        """Hint that a chain has changed. A lost hint only costs time."""

    def get_log(
        self, middlebox_id: str, binding_id: str | None, lines: int
    ) -> list[LogLine]:
        """Fetch the end of a box's log, or raise Unavailable."""

    def get_samples(
        self, middlebox_id: str, binding_id: str, seconds: int
    ) -> list[Sample] | None:
        """Fetch a volume's recent I/O, or None if the box is too old."""

    def get_leakage(
        self, middlebox_id: str, binding_id: str, leakage_id: str
    ) -> Leakage | None:
        """Start a measurement or fetch it, or raise Conflict if refused."""

    def get_insight(
        self, middlebox_id: str, binding_id: str
    ) -> Insight | None:
        """Fetch what a relay has counted, or None if the box is too old."""

    def get_gateways(self) -> list[Gateway]:
        """Have the steering agent of every gateway host asked."""


class Images(Protocol):
    """All that the API asks of a compute driver."""

    def find_image(
        self, project_id: str, name_or_id: str, caller: Caller | None
    ) -> str: ...


@dataclasses.dataclass(frozen=True, kw_only=True)
class Backend:
    """Everything that the API works with."""

    conf: cfg.ConfigOpts
    database: db.Database
    enforcer: policy.Enforcer
    conductor: Conductor
    compute: Images
    volumes: VolumeDriver
    keys: KeyDriver


@dataclasses.dataclass(frozen=True, kw_only=True)
class Request:
    http: webob.Request
    backend: Backend
    context: oslo_context.RequestContext
    version: microversion.Version
    #: The query string, already checked against the route's schema.
    query: Mapping[str, str]
    #: A body is read only when the caller's right to send it is known.
    body_schema: validation.Schema | None

    @property
    def database(self) -> db.Database:
        return self.backend.database

    @property
    def project_id(self) -> str:
        if not self.context.project_id:
            raise errors.Forbidden('the token must be scoped to a project')
        return self.context.project_id

    @property
    def caller(self) -> Caller | None:
        """The user, for a driver to act as. Standalone has none."""
        context = self.context
        if not (context.auth_token and context.user_id):
            return None
        return Caller(
            token=context.auth_token,
            project_id=self.project_id,
            user_id=context.user_id,
        )

    @property
    def root_url(self) -> str:
        url = self.backend.conf.api.public_url or self.http.application_url
        return str(url).rstrip('/')

    @functools.cached_property
    def sees_infrastructure(self) -> bool:
        return self.may(policies.base.INFRASTRUCTURE, self.project_id)

    @property
    def from_service(self) -> bool:
        """Whether another service sent it, for itself or for a user."""
        return 'service' in (*self.context.roles, *self.context.service_roles)

    def authorize(self, rule: str) -> None:
        """Require a right in the caller's own project."""
        if not self.may(rule, self.project_id):
            raise _forbidden(rule)

    def permits(self, rule: str, project_id: str) -> bool:
        """Require a right over something of a project's.

        Gives False where the refusal must not show that it exists.
        """
        if self.may(rule, project_id):
            return True
        if project_id == self.project_id:
            raise _forbidden(rule)
        return False

    def fetch(
        self,
        tx: db.Transaction,
        records: db.Records[R],
        record_id: str,
        rule: str,
    ) -> R:
        """Get a record on which the caller may act as ``rule`` says."""
        record = records.get(tx, record_id)
        hidden = isinstance(record, model.Chain) and record.plugin_id
        if not self.permits(rule, record.project_id) or hidden:
            raise records.missing(record_id)
        return record

    def body(self) -> dict[str, Any]:
        """Give what the body's one key holds, once it fits the schema."""
        assert self.body_schema, 'the operation declares no body'
        validation.check_body(self._document, self.body_schema)
        (content,) = self._document.values()
        return dict(content)

    @functools.cached_property
    def _document(self) -> Any:
        if self.http.content_type.lower() != 'application/json':
            raise faults.NotJSON('the body must be application/json')
        limit = self.backend.conf.api.max_body_size
        if (self.http.content_length or 0) <= limit:
            try:
                # A chunked body does not tell its length.
                body = self.http.body_file.read(limit + 1)
            except (OSError, ValueError):
                raise errors.Invalid('the body was cut short') from None
            if len(body) <= limit:
                return validation.parse(body)
        raise faults.TooLarge(f'the body is larger than {limit} bytes')

    def may(self, rule: str, project_id: str) -> bool:
        target = {'project_id': project_id}
        return bool(
            self.backend.enforcer.authorize(rule, target, self.context)
        )


def ok(**document: object) -> webob.Response:
    return webob.Response(json_body=document)


def accepted(**document: object) -> webob.Response:
    """Answer that the wish is recorded; its status tells how it goes."""
    return webob.Response(status=202, json_body=document)


def no_content() -> webob.Response:
    return webob.Response(status=204)


def _forbidden(rule: str) -> errors.Forbidden:
    return errors.Forbidden(f'policy does not allow {rule}')
