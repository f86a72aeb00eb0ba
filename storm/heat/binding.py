"""OS::StorM::Binding"""

from typing import Any

from heat.common import exception
from heat.engine import attributes
from heat.engine import constraints
from heat.engine import properties
from heat.engine import translation

from storm.client import Document
from storm.client import path
from storm.heat import base
from storm.heat import ordering
from storm.heat import perils
from storm.heat import services

Schema = properties.Schema

#: In its data: the key that StorM made for it, until that has been used.
_UNUSED_KEY = 'unused_key'
#: StorM's events about volumes that stay: the field that lists them, and what
#: the stack is told.
_KEPT = {
    'copies-kept': (
        'current',
        "The volume's copies stay, as volumes of yours. Known to be current",
    ),
    'members-kept': (
        'members',
        "The volume's members stay, as volumes of yours, and hold its data",
    ),
}


class Binding(base.Resource):
    """A volume's membership of a chain.

    Deleting it keeps the volume's data, members and key, to be adopted again.
    """

    entity = 'bindings'
    unique = 'volume'

    # ADOPT is one of Heat's actions.
    PROPERTIES = (CHAIN, VOLUME, ADOPTING) = ('chain', 'volume', 'adopt')

    properties_schema = {
        CHAIN: Schema(
            Schema.STRING,
            'The name or id of the chain. It cannot change for a volume that '
            'the chain has taken.',
            required=True,
            constraints=[constraints.CustomConstraint('storm.chain')],
            update_allowed=True,
        ),
        VOLUME: Schema(
            Schema.STRING,
            'The name or id of a detached volume of a chainable type. '
            'Another volume gets a new binding.',
            required=True,
            constraints=[constraints.CustomConstraint('storm.volume')],
            update_allowed=True,
        ),
        ADOPTING: Schema(
            Schema.BOOLEAN,
            "Take a volume that is already in the chain's format, and format "
            'nothing. By default a volume is adopted if it left such a chain '
            'with its data kept.',
            update_allowed=True,
        ),
    }

    attributes_schema = {
        'volume_id': attributes.Schema(
            "The volume's id. What uses this waits for the binding.",
            type=attributes.Schema.STRING,
        ),
        'chain_id': attributes.Schema(
            "The chain's id.", type=attributes.Schema.STRING
        ),
        'size': base.live_attribute(
            'The bytes that a server sees.', attributes.Schema.INTEGER
        ),
        'key_ref': base.live_attribute(
            "The id of the passphrase's secret in Barbican."
        ),
        'coverage': base.live_attribute(
            'How much of its files a monitor sees: full, partial or none.'
        ),
        'replication': base.live_attribute(
            'The health of its copies, and their list in "members".',
            attributes.Schema.MAP,
        ),
        'store': base.live_attribute(
            'The health, the room and the space saved of the store that dedup '
            'or disperse keeps.',
            attributes.Schema.MAP,
        ),
        'dispersal': base.live_attribute(
            'The health of its members, and their list in "members".',
            attributes.Schema.MAP,
        ),
        **base.STATUS_ATTRIBUTES,
    }

    def translation_rules(self, given: base.Properties) -> list[Any]:
        finders = {self.CHAIN: 'get_chain', self.VOLUME: 'get_volume'}
        return [
            translation.TranslationRule(
                given,
                translation.TranslationRule.RESOLVE,
                [key],
                client_plugin=self.client_plugin(),
                finder=finder,
            )
            for key, finder in finders.items()
        ]

    def add_dependencies(self, deps: Any) -> None:
        super().add_dependencies(deps)
        ordering.add(self, deps)

    def validate(self) -> None:
        super().validate()
        chain = ordering.chain_of(self)
        retained = self.t.deletion_policy() == self.t.RETAIN
        if retained and chain and not _outlives_stack(chain):
            raise exception.StackValidationFailed(
                path=['resources', self.name, 'deletion_policy'],
                message='a chain outlives its bindings, so give '
                f'{chain.name} the deletion policy Retain too',
            )
        if volume := ordering.volume_of(self):
            perils.refuse_replacement(self, volume.name)
            backed_up = volume.t.deletion_policy() == volume.t.SNAPSHOT
            if backed_up and chain and _disperses(chain):
                raise exception.StackValidationFailed(
                    path=['resources', volume.name, 'deletion_policy'],
                    message='a backup of a dispersed volume would hold only '
                    'one of its members, so use Retain',
                )

    def handle_delete(self) -> base.Action:
        """Of records that share a binding, have the last to go remove it."""
        binding_id = self.resource_id
        if binding_id and self._is_shared(binding_id):
            # Let go first, since the other may be doing the same.
            self.resource_id_set(None)
            if not self._is_shared(binding_id):
                self.resource_id_set(binding_id)
        return super().handle_delete()

    def needs_replace_failed(self) -> bool:
        # StorM never goes back on a refusal.
        binding = self._fetch()
        refused = binding and binding['format_state'] == 'refused'
        return bool(refused or super().needs_replace_failed())

    def needs_replace_with_prop_diff(
        self,
        changed: set[str],
        after: base.Properties,
        before: base.Properties,
    ) -> bool:
        binding = self._fetch()
        if binding is None or not _has_taken_volume(binding):
            return True
        if binding['volume_id'] == after[self.VOLUME]:
            return False
        # Now, while the server still has it.
        perils.refuse_deletion(self, binding)
        return True

    def prepare_for_replace(self) -> None:
        """Make way, since Heat deletes only after it has created."""
        binding = self._fetch()
        if binding and not _has_taken_volume(binding):
            self._remove(binding)

    def _resolve_attribute(self, name: str) -> Any:
        if name in ('replication', 'dispersal') and self.resource_id:
            return getattr(self.client(), name).get(self.resource_id)
        return super()._resolve_attribute(name)

    def parse_live_resource_data(
        self, stored: base.Properties, binding: Document
    ) -> Document:
        return {}  # Nothing that the template says can have changed.

    def _rival(self) -> Document | None:
        volume_id = self.client_plugin().get_volume(
            self.properties[self.VOLUME]
        )
        found = self.client().bindings.list(volume_id=volume_id)
        return next(iter(found), None)

    def _may_take_over(self, rival: Document) -> bool:
        chain_id = self.client_plugin().get_chain(self.properties[self.CHAIN])
        # A store's clone cannot leave its chain with its data.
        if rival['chain_id'] != chain_id or rival.get('store_binding_id'):
            return False
        if owners := self._owners(rival['id']):
            # An update has gone back to the volume that a failed one left.
            return all(map(self._is_namesake, owners))
        # Cinder puts the copy of a bound volume into its source's chain.
        return bool(rival['source_volume_id'] or super()._may_take_over(rival))

    def _is_shared(self, binding_id: str) -> bool:
        return any(map(self._is_namesake, self._owners(binding_id)))

    def _is_namesake(self, record: Any) -> bool:
        same_stack = record.stack_id == self.stack.id
        return bool(same_stack and record.name == self.name)

    def _create(self) -> Any:
        storm, volume_id = self.client(), self.properties[self.VOLUME]
        adopt = self.properties[self.ADOPTING]
        chain = storm.chains.get(self.properties[self.CHAIN])
        if adopt is None:
            kept = storm.keys.list(volume_id=volume_id)
            adopt = not all(key['spent'] for key in kept)
            # A store may have no key to be known by.
            if not adopt and services.stores(chain['services']):
                return storm.bindings.create(
                    chain['id'], volume_id, adopt_if_kept=True
                )
        return storm.bindings.create(chain['id'], volume_id, adopt=adopt)

    def _update(self, wanted: base.Properties) -> None:
        binding = self._show_resource()
        if binding['chain_id'] != wanted[self.CHAIN]:
            raise exception.Error(
                f'volume {binding["volume_id"]} stays in chain '
                f"{binding['chain_id']}. Change that chain's services "
                'instead, or take the binding and the attachment out of the '
                'stack in one update, and put them back with the new chain '
                'in the next'
            )

    def _remove(self, item: Document) -> None:
        if _has_taken_volume(item) and not item['deleting']:
            perils.refuse_deletion(self, item)
            if path.has_members(item) and perils.is_going(self, item):
                # Kept members would be left behind. Cinder takes a volume out
                # of its chain as it deletes it, and they go only then.
                self.resource_id_set(None)
                return
        if item['key_ref'] and not (item['adopt'] or _has_taken_volume(item)):
            self.data_set(_UNUSED_KEY, item['key_ref'])
        # The owner's own choice stands, if the removal is already under way.
        self.client().bindings.delete(
            self.resource_id, item['disposition'] or 'keep'
        )

    def _tidy(self) -> bool:
        if self.resource_id is None:
            return True
        # Cinder does not delete a volume whose snapshots are still going.
        going = self.client().snapshots.list(
            binding_id=self.resource_id, state='deleting'
        )
        if any(not each['status_reason'] for each in going):
            return False
        self._delete_unused_key()
        self._tell_of_kept_volumes()
        return True

    def _delete_unused_key(self) -> None:
        keys = self.client().keys
        if key_ref := self.data().get(_UNUSED_KEY):
            for key in keys.list(key_ref=key_ref):
                if key['spent'] and not (key['chain_id'] or key['needed']):
                    keys.delete(key['id'])

    def _tell_of_kept_volumes(self) -> None:
        """Say it in the stack's events, since StorM's go with the chain."""
        for kind, (field, words) in _KEPT.items():
            for event in self.client().events.list(
                binding_id=self.resource_id, service='storm', type=kind
            ):
                volumes = ', '.join(event['details'][field]) or 'none'
                self._add_event(
                    self.action, self.status, f'{words}: {volumes}'
                )


def _has_taken_volume(binding: Document) -> bool:
    """Tell whether the chain has formatted or adopted it, or is doing so."""
    if binding['format_state'] == 'untouched':
        # So is one that Cinder is filling from a snapshot or a backup.
        return bool(binding['source_volume_id'] or binding['reopening'])
    return bool(binding['format_state'] != 'refused')


def _disperses(chain: Any) -> bool:
    """Tell whether the template is known to give a chain that service."""
    # An environment may have put a template of its own in the type's place.
    if 'services' not in chain.properties:
        return False
    stores = services.stores(ordering.value(chain, 'services'))
    return any(kind.disperses for kind in stores)


def _outlives_stack(chain: Any) -> bool:
    retained = chain.t.deletion_policy() == chain.t.RETAIN
    return bool(retained or chain.external_id)
