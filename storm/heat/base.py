"""The life of a resource that the conductor builds in the background."""

from collections.abc import Callable, Iterator, Mapping
import contextlib
import dataclasses
from typing import Any

from heat.common import exception
from heat.engine import attributes
from heat.engine import resource
from heat.objects import resource as resource_records

from storm.client import Document
from storm.client import base as client_base
from storm.client import errors
from storm.heat import names
from storm.heat import ordering
from storm.heat import patience

Properties = Mapping[str, Any]

#: In a resource's data while a request to create it may have had effect.
_ASKED = 'asked'


def live_attribute(description: str, kind: str = 'String') -> Any:
    """Describe an attribute that changes with no update of the stack."""
    return attributes.Schema(
        description, type=kind, cache_mode=attributes.Schema.CACHE_NONE
    )


STATUS_ATTRIBUTES = {
    'provisioning_status': live_attribute(
        'CREATING, UPDATING, ACTIVE, DELETING or ERROR.'
    ),
    'operating_status': live_attribute(
        'Whether I/O can flow: ONLINE, DEGRADED, OFFLINE or UNKNOWN.'
    ),
    'status_reason': live_attribute('What went wrong or is awaited.'),
}


@dataclasses.dataclass
class Action:
    """A request to make once, and then a condition to wait for."""

    ask: Callable[[], bool]
    is_done: Callable[[], bool]
    asked: bool = False
    trouble: patience.Patience = dataclasses.field(
        default_factory=patience.Patience
    )

    def step(self) -> bool:
        with self.trouble:
            self.asked = self.asked or self.ask()
            return self.asked and self.is_done()
        return False


class Resource(resource.Resource):
    """What exists is mended in place, since it may be all that opens data."""

    default_client_name = names.CLIENT
    always_replace_on_check_failed = False
    #: The property in which no two can be alike.
    unique: str

    def _rival(self) -> Document | None:
        """Give what has the chain's name, or the binding's volume."""
        raise NotImplementedError

    def _create(self) -> Document:
        raise NotImplementedError

    def _update(self, wanted: Properties) -> None:
        raise NotImplementedError

    def _waits_for_others(self, item: Document) -> bool:
        """Tell whether what stands in the way of its removal is going."""
        return False

    def _remove(self, item: Document) -> None:
        raise NotImplementedError

    def _tidy(self) -> bool:
        """Deal with what outlives it, and tell whether that is done."""
        raise NotImplementedError

    def _may_take_over(self, rival: Document) -> bool:
        return _ASKED in self.data() and not self._owners(rival['id'])

    def validate(self) -> None:
        super().validate()
        if twin := ordering.twin_of(self, self.unique):
            raise exception.StackValidationFailed(
                path=['resources', self.name, 'properties', self.unique],
                message=f'{twin.name} has the same one, and only one can',
            )

    def handle_create(self) -> Action:
        return Action(self._create_once, self._is_active)

    def handle_update(
        self, definition: Any, template_diff: Any, changes: Properties
    ) -> Action:
        wanted = {**self.properties, **changes}

        def ask() -> bool:
            if not self._is_there():
                raise resource.UpdateReplace(self.name)
            self._update(wanted)
            return True

        return Action(ask, self._is_active)

    def handle_delete(self) -> Action:
        def ask() -> bool:
            if item := self._fetch():
                if self._waits_for_others(item):
                    return False
                with self.client_plugin().ignore_not_found:
                    self._remove(item)
            return True

        return Action(ask, lambda: self._is_gone() and self._tidy())

    def check_create_complete(self, action: Action) -> bool:
        return action.step()

    check_update_complete = check_delete_complete = check_create_complete

    def handle_check(self) -> None:
        if not (item := self._fetch()):
            raise exception.EntityNotFound(self.type(), self.resource_id)
        if faults := '; '.join(self._faults(item)):
            raise exception.Error(faults)

    def needs_replace_failed(self) -> bool:
        return not self._is_there()

    def _needs_update(self, *arguments: Any, **options: Any) -> bool:
        # Heat has not stored the properties of an update that has failed, so
        # to it a rollback changes nothing. But StorM has them.
        changed = super()._needs_update(*arguments, **options)
        return bool(changed or self.status == self.FAILED)

    def _resolve_attribute(self, name: str) -> Any:
        return self._show_resource().get(name) if self.resource_id else None

    def _create_once(self) -> bool:
        asked_before = _ASKED in self.data()
        rival = self._rival()
        if rival is None:
            self.data_set(_ASKED, 'yes')
        elif rival['deleting']:
            raise_if_stuck(rival)
            return False
        elif self._take_over(rival):
            return True
        try:
            # With a rival, this gets StorM's own words for the refusal.
            item = self._create()
        except errors.APIError as error:
            if not (asked_before or patience.is_outage(error)):
                self.data_delete(_ASKED)
            raise
        self._own(item)
        return True

    def _take_over(self, rival: Document) -> bool:
        if rival['deleting'] or not self._may_take_over(rival):
            return False
        self._own(rival)
        return True

    def _owners(self, item_id: str) -> list[Any]:
        """Give Heat's records of the other resources that stand for it."""
        records = resource_records.Resource.get_all_by_physical_resource_id(
            self.context, item_id
        )
        return [each for each in records if each.id != self.id]

    def _own(self, item: Document) -> None:
        self.resource_id_set(item['id'])
        self.data_delete(_ASKED)

    def _fetch(self) -> Document | None:
        """Give it, if it exists, even if the news of its id was lost."""
        if self.resource_id is None and _ASKED in self.data():
            gone = contextlib.suppress(exception.EntityNotFound)
            with self.frozen_properties(), gone:
                if rival := self._rival():
                    self._take_over(rival)
        item: Document | None = None
        if self.resource_id is not None:
            with self.client_plugin().ignore_not_found:
                item = self._show_resource()
        return item

    def _is_there(self) -> bool:
        item = self._fetch()
        return item is not None and not item['deleting']

    def _is_active(self) -> bool:
        item = self._show_resource()
        if item['deleting']:
            raise exception.Error(f'{item["id"]} is being deleted')
        if _has_failed(item):
            # Not ResourceInError, on which Heat deletes and creates anew.
            raise exception.Error(f'went to {client_base.state(item)}')
        return client_base.is_active(item)

    def _is_gone(self) -> bool:
        if item := self._fetch():
            raise_if_stuck(item)
        return item is None

    def _faults(self, item: Document) -> Iterator[str]:
        if not client_base.is_active(item):
            yield f'it is in {client_base.state(item)}'
        elif item['operating_status'] not in ('ONLINE', 'DEGRADED'):
            words = item['operating_status'], item['status_reason']
            yield f'it is {": ".join(filter(None, words))}'


def _has_failed(item: Document) -> bool:
    return bool(item['provisioning_status'] == 'ERROR')


def raise_if_stuck(going: Document) -> None:
    if _has_failed(going):
        state = client_base.state(going)
        raise errors.Failed(f'the removal of {going["id"]} is in {state}')
