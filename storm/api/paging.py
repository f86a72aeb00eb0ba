"""Lists, a page at a time."""

from collections.abc import Callable
import datetime
from typing import Any, TypeVar
from urllib import parse

import webob

from storm import db
from storm import model
from storm import policies
from storm.api import request

R = TypeVar('R', bound=model.Record)

_EPOCH = datetime.datetime.fromtimestamp(0, datetime.UTC)
_MICROSECOND = datetime.timedelta(microseconds=1)


def page(
    req: request.Request,
    name: str,
    records: db.Records[R],
    view: Callable[[request.Request, R], object],
    most: int | None = None,
    hidden: Callable[[db.Transaction, R], bool] = lambda tx, record: False,
    **fixed: object,
) -> webob.Response:
    """Answer a list request. What is not paging in the query is a filter."""
    filters: dict[str, Any] = {**req.query, **fixed}
    if filters.pop('all_projects', None) == 'true':
        req.authorize(policies.base.ALL_PROJECTS)
    else:
        filters['project_id'] = req.project_id
    filters.pop('limit', None)
    limit = size(req, most)
    marker = filters.pop('marker', None)
    newest_first = filters.pop('sort_dir', None) == 'desc'
    with req.database.read() as tx:
        found = records.list(
            tx,
            limit=limit + 1,
            after=_place(marker) if marker else None,
            newest_first=newest_first,
            **filters,
        )
        shown = [record for record in found[:limit] if not hidden(tx, record)]
    more = len(found) > limit
    links = [link(req, _marker(found[limit - 1]))] if more else []
    items = [view(req, record) for record in shown]
    return request.ok(**{name: items}, links=links)


def size(req: request.Request, most: int | None = None) -> int:
    """Tell how many items the page that is asked for holds."""
    allowed: int = req.backend.conf.api.max_limit
    most = min(most or allowed, allowed)
    return min(int(req.query.get('limit', most)), most)


def link(req: request.Request, marker: str) -> dict[str, str]:
    """Give the link to the page that follows a marker."""
    query = parse.urlencode({**req.query, 'marker': marker})
    return {
        'rel': 'next',
        'href': f'{req.root_url}{req.http.path_info}?{query}',
    }


# A marker is a place in the order, so it works after its record has gone.
def _marker(record: model.Record) -> str:
    return f'{(record.created_at - _EPOCH) // _MICROSECOND}_{record.id}'


def _place(marker: str) -> tuple[datetime.datetime, str]:
    microseconds, _, record_id = marker.partition('_')
    return _EPOCH + int(microseconds) * _MICROSECOND, record_id
