"""Webhooks, and how far each has come in its project's events."""

from oslo_db import exception as db_errors
import sqlalchemy as sa

from storm import model
from storm.db import repository
from storm.db import tables
from storm.db.engine import Transaction
from storm.model import errors

_WEBHOOK = tables.webhooks.c
_STREAM = tables.event_streams.c


class Webhooks(repository.Records[model.Webhook]):
    def __init__(self) -> None:
        super().__init__('webhook', tables.webhooks, model.Webhook)

    def lock(self, tx: Transaction, webhook_id: str) -> model.Webhook:
        """Read a webhook and hold off other writers until ``tx`` ends."""
        return self._one(tx, self._get.with_for_update(), webhook_id)

    def update(
        self, tx: Transaction, webhook_id: str, **changes: object
    ) -> model.Webhook:
        query = tables.webhooks.update().filter_by(id=webhook_id)
        try:
            tx.execute(query.values(changes))
        except db_errors.DBDuplicateEntry:
            raise errors.Duplicate('the webhook already exists') from None
        return self.get(tx, webhook_id)

    def ids(self, tx: Transaction, project_id: str) -> list[str]:
        query = sa.select(_WEBHOOK.id).filter_by(project_id=project_id)
        return list(tx.scalars(query))

    def due(self, tx: Transaction) -> list[str]:
        """List those that may have something to send, and may send it now."""
        now = model.now()
        query = sa.select(_WEBHOOK.id).where(
            _WEBHOOK.project_id == _STREAM.id,
            (_WEBHOOK.taken_until < _STREAM.stored_until)
            | _WEBHOOK.pending.is_not(None),
            *(
                time.is_(None) | (time <= now)
                for time in (_WEBHOOK.next_attempt_at, _WEBHOOK.leased_until)
            ),
        )
        return list(tx.scalars(query))


webhooks = Webhooks()
