"""Lists, a page at a time."""

from collections.abc import Callable, Mapping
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
_LAST_ID = 'ffffffff-ffff-ffff-ffff-ffffffffffff'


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
    return request.ok(
        **document(req, name, records, view, fixed, most, hidden)
    )


def document(
    req: request.Request,
    name: str,
    records: db.Records[R],
    view: Callable[[request.Request, R], object],
    fixed: Mapping[str, object],
    most: int | None = None,
    hidden: Callable[[db.Transaction, R], bool] = lambda tx, record: False,
) -> dict[str, object]:
    """Give the body of ``page``, for an answer that holds more."""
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
            after=place(marker) if marker else None,
            newest_first=newest_first,
            **filters,
        )
        shown = [record for record in found[:limit] if not hidden(tx, record)]
    links = []
    if len(found) > limit:
        last = found[limit - 1]
        links.append(link(req, marker_after(last.created_at, last.id)))
    items = [view(req, record) for record in shown]
    return {name: items, 'links': links}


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


def marker_after(time: datetime.datetime, record_id: str = _LAST_ID) -> str:
    """Name a place in the order, which works after its record has gone."""
    return f'{(time - _EPOCH) // _MICROSECOND}_{record_id}'


def place(marker: str) -> tuple[datetime.datetime, str]:
    microseconds, _, record_id = marker.partition('_')
    return _EPOCH + int(microseconds) * _MICROSECOND, record_id
