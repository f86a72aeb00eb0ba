"""OS::StorM::Chain"""

from collections.abc import Iterator
from typing import Any

from heat.common import exception
from heat.engine import attributes
from heat.engine import constraints
from heat.engine import function
from heat.engine import properties
from heat.objects import resource as resource_records
from oslo_utils import uuidutils

from storm import model
from storm.client import Document
from storm.client import errors
from storm.heat import base
from storm.heat import services

Schema = properties.Schema


class Chain(base.Resource):
    """Storage services, such as encryption, between servers and volumes.

    Every property is updated in place, while the volumes stay attached.
    """

    entity = 'chains'
    unique = 'name'

    PROPERTIES = (NAME, DESCRIPTION, MODE, SERVICES, PRUNE_KEYS) = (
        'name',
        'description',
        'mode',
        'services',
        'prune_keys',
    )

    properties_schema = {
        NAME: Schema(
            Schema.STRING,
            'A name that is unique in the project. By default Heat makes one.',
            update_allowed=True,
        ),
        DESCRIPTION: Schema(
            Schema.STRING, 'A line of text.', default='', update_allowed=True
        ),
        MODE: Schema(
            Schema.STRING,
            'How the middle-box handles iSCSI. It can change only while the '
            'chain has no volume.',
            default=model.Mode.ACTIVE.value,
            constraints=[
                constraints.AllowedValues([mode.value for mode in model.Mode])
            ],
            update_allowed=True,
        ),
        SERVICES: Schema(
            Schema.LIST,
            'The services, from the server towards the storage. Those that '
            'change what is stored must stay while the chain has volumes.',
            schema=Schema(
                Schema.MAP,
                schema={
                    'name': Schema(
                        Schema.STRING,
                        'The type of service.',
                        required=True,
                        constraints=[
                            constraints.CustomConstraint('storm.service_type')
                        ],
                    ),
                    'options': Schema(
                        Schema.MAP,
                        'Each is text, a number, a boolean, or a list of '
                        'those.',
                    ),
                },
            ),
            update_allowed=True,
        ),
        PRUNE_KEYS: Schema(
            Schema.BOOLEAN,
            'When the chain is deleted, delete the keys that were used in it, '
            'except those that a volume, a snapshot or a backup needs.',
            default=False,
            update_allowed=True,
        ),
    }

    attributes_schema = {
        NAME: attributes.Schema('Its name.', type=attributes.Schema.STRING),
        'running_services': base.live_attribute(
            'The services that serve its volumes now.', attributes.Schema.LIST
        ),
        **base.STATUS_ATTRIBUTES,
    }

    def validate(self) -> None:
        """Ask StorM whether it would take the chain, if all of it is known."""
        super().validate()
        if self.stack.strict_validate and not any(
            function.dependencies(self.properties.data)
        ):
            try:
                self._rehearse()
            except errors.TooOld:
                pass  # Such a server has its say when the chain is made.
            except (errors.BadRequest, errors.Forbidden) as error:
                raise self._invalid(error) from None
            except errors.Conflict as error:
                if error.code != 'storm.not_ready':
                    raise self._invalid(error) from None

    def parse_live_resource_data(
        self, stored: base.Properties, chain: Document
    ) -> Document:
        return {key: chain[key] for key in self._drift(stored, chain)}

    def _rehearse(self) -> None:
        chains, fields = self.client().chains, self._fields(self.properties)
        # Heat validates an update on a new stack, which has only this id.
        deployed = resource_records.Resource.get_by_name_and_stack(
            self.context, self.name, self.stack.parameters.get('OS::stack_id')
        )
        unused_name = uuidutils.generate_uuid()
        fields[self.NAME] = fields[self.NAME] or unused_name
        if deployed and deployed.physical_resource_id:
            with self.client_plugin().ignore_not_found:
                chains.check(deployed.physical_resource_id, **fields)
                return
        if deployed or self.stack.current_traversal:
            # In an update, the chain that has the name may be this one.
            fields[self.NAME] = unused_name
        chains.check(**fields)

    def _invalid(self, error: errors.APIError) -> Exception:
        place = ['properties', *error.place[1:]] if error.place else []
        failure: Exception = exception.StackValidationFailed(
            error='Property error',
            path=['resources', self.name, *place],
            message=str(error),
        )
        return failure

    def _fields(self, given: base.Properties) -> Document:
        return {
            self.NAME: given[self.NAME] or self.physical_resource_name(),
            self.DESCRIPTION: given[self.DESCRIPTION],
            self.MODE: given[self.MODE],
            self.SERVICES: services.for_api(
                given[self.SERVICES], self.client_plugin().get_service_type
            ),
        }

    def _drift(self, given: base.Properties, chain: Document) -> list[str]:
        fields = self._fields(given)
        return [key for key, value in fields.items() if chain[key] != value]

    def _rival(self) -> Document | None:
        name = self.properties[self.NAME] or self.physical_resource_name()
        return next(iter(self.client().chains.list(name=name)), None)

    def _create(self) -> Any:
        return self.client().chains.create(**self._fields(self.properties))

    def _update(self, wanted: base.Properties) -> None:
        self.client().chains.update(self.resource_id, **self._fields(wanted))

    def _waits_for_others(self, item: Document) -> bool:
        """Cinder's deletion of a volume ends before its binding has gone."""
        bindings = self.client().bindings.list(chain_id=item['id'])
        if not all(each['deleting'] for each in bindings):
            return False
        for each in bindings:
            base.raise_if_stuck(each)
        return bool(bindings)

    def _remove(self, item: Document) -> None:
        self.client().chains.delete(self.resource_id)

    def _tidy(self) -> bool:
        # After a failed update, the stored properties are the earlier ones.
        latest = self.t.properties(self.properties_schema, self.context)
        asked = self.properties[self.PRUNE_KEYS] and latest[self.PRUNE_KEYS]
        if self.resource_id and asked:
            keys = self.client().keys
            for key in keys.list():
                if key['chain_id'] == self.resource_id and not key['needed']:
                    # Volumes may share a key, whose records go together.
                    with self.client_plugin().ignore_not_found:
                        keys.delete(key['id'])
        return True

    def _faults(self, item: Document) -> Iterator[str]:
        yield from super()._faults(item)
        if self.external_id:
            return  # The template says nothing of it.
        if drift := self._drift(self.properties, item):
            yield f'it differs from the template in its {" and ".join(drift)}'
