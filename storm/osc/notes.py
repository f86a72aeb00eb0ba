"""The events by which the conductor tells how an order has ended."""

from storm import client


class Notes:
    """Finds an event of one type that comes after this was made."""

    def __init__(
        self, storm: client.Client, binding: client.Document, kind: str
    ) -> None:
        self._events = storm.events
        self._filters = {
            **storm.bindings.scope(binding),
            'service': 'storm',
            'type': kind,
        }
        self._before = self._latest()

    def new(self) -> client.Document | None:
        """Give the details of the latest, if it is new."""
        latest = self._latest()
        return (
            latest[0]['details'] if latest and latest != self._before else None
        )

    def _latest(self) -> list[client.Document]:
        return self._events.list(limit=1, sort_dir='desc', **self._filters)
