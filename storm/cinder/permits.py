"""How StorM's manager tells the wrapped driver what it has decided.

Cinder's code stands between the two, and passes the driver only a connector,
which the caller wrote. So a permit rides with the thread or green thread.
"""

from collections.abc import Iterator
import contextlib
import contextvars
import dataclasses
from typing import Any

from cinder import context as cinder_context


@dataclasses.dataclass(frozen=True)
class Permit:
    #: The connection info of a splice. None lets the back end answer.
    splice: dict[str, Any] | None = dataclasses.field(repr=False)


_CURRENT = contextvars.ContextVar[Permit | None]('permit', default=None)


def current() -> Permit | None:
    return _CURRENT.get()


def raw() -> contextlib.AbstractContextManager[None]:
    """Let Cinder itself at the bytes as they are stored."""
    return _holding(Permit(None))


def spliced(info: dict[str, Any]) -> contextlib.AbstractContextManager[None]:
    """Have the driver answer with a splice."""
    return _holding(Permit(info))


@contextlib.contextmanager
def _holding(permit: Permit) -> Iterator[None]:
    token = _CURRENT.set(permit)
    try:
        yield
    finally:
        _CURRENT.reset(token)


def own_context(
    cause: cinder_context.RequestContext,
) -> cinder_context.RequestContext:
    """Make the context in which cinder-backup asks for a raw connection."""
    context = cinder_context.get_admin_context()
    context.request_id = cause.request_id
    return context


def is_own(context: cinder_context.RequestContext) -> bool:
    """Tell a request of Cinder's own from one that came through its API.

    The API turns away a request that has no user, even an administrator's.
    """
    return bool(context.is_admin) and context.user_id is None
