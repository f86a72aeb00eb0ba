"""Column types that hold model values."""

from collections.abc import Mapping
import datetime
import enum
import json
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from storm import model

_UNESCAPED = json.JSONEncoder(ensure_ascii=False)


class Time(sa.TypeDecorator[datetime.datetime]):
    """An aware time, stored as UTC to the microsecond."""

    impl = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), 'mysql')
    cache_ok = True

    def process_bind_param(
        self, value: datetime.datetime | None, dialect: sa.Dialect
    ) -> datetime.datetime | None:
        return value and value.astimezone(datetime.UTC).replace(tzinfo=None)

    def process_result_value(
        self, value: datetime.datetime | None, dialect: sa.Dialect
    ) -> datetime.datetime | None:
        return value and value.replace(tzinfo=datetime.UTC)


class Document(sa.TypeDecorator[Mapping[str, Any]]):
    """A JSON object from a box, whose text may not be valid Unicode.

    MariaDB refuses half of a surrogate pair. So an object that holds one is
    stored as a string, of its own JSON.
    """

    impl = sa.JSON(none_as_null=True)
    cache_ok = True

    def process_bind_param(
        self, value: Mapping[str, Any] | None, dialect: sa.Dialect
    ) -> Mapping[str, Any] | str | None:
        try:
            _UNESCAPED.encode(value).encode()
        except UnicodeEncodeError:
            return json.dumps(value)
        return value

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        return json.loads(value) if isinstance(value, str) else value


class Services(sa.TypeDecorator[tuple[model.Service, ...]]):
    impl = sa.JSON(none_as_null=True)
    cache_ok = True

    def process_bind_param(
        self, value: tuple[model.Service, ...] | None, dialect: sa.Dialect
    ) -> list[dict[str, Any]] | None:
        if value is None:
            return None
        return [service.to_dict() for service in value]

    def process_result_value(
        self, value: Any, dialect: sa.Dialect
    ) -> tuple[model.Service, ...] | None:
        if value is None:
            return None
        return tuple(model.Service.from_dict(item) for item in value)


class Declaration(sa.TypeDecorator[model.Declaration]):
    impl = sa.JSON(none_as_null=True)
    cache_ok = True

    def process_bind_param(
        self, value: model.Declaration | None, dialect: sa.Dialect
    ) -> dict[str, Any] | None:
        return value.to_dict() if value else None

    def process_result_value(
        self, value: Any, dialect: sa.Dialect
    ) -> model.Declaration | None:
        return model.Declaration.from_dict(value) if value else None


class Store(sa.TypeDecorator[model.Store]):
    impl = sa.JSON(none_as_null=True)
    cache_ok = True

    def process_bind_param(
        self, value: model.Store | None, dialect: sa.Dialect
    ) -> dict[str, Any] | None:
        return value.to_dict() if value else None

    def process_result_value(
        self, value: Any, dialect: sa.Dialect
    ) -> model.Store | None:
        return model.Store.from_dict(value) if value else None


def choice(kind: type[enum.StrEnum]) -> sa.Enum:
    """Store an enum as text, so that a new member needs no migration."""
    return sa.Enum(
        kind,
        native_enum=False,
        length=32,
        validate_strings=True,
        values_callable=lambda members: [member.value for member in members],
    )
