"""Column types that hold model values."""

import datetime
import enum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from storm import model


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


def choice(kind: type[enum.StrEnum]) -> sa.Enum:
    """Store an enum as text, so that a new member needs no migration."""
    return sa.Enum(
        kind,
        native_enum=False,
        length=32,
        validate_strings=True,
        values_callable=lambda members: [member.value for member in members],
    )
