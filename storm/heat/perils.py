"""The ways in which Heat deletes a stack's volume that nobody asked it to.

The volume is Heat's own resource, but its binding is validated before it is
replaced and is deleted before it is, so the binding can stand in the way.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from heat.common import exception
from heat.engine import resource
from heat.engine import template
from heat.objects import resource as resource_records

from storm import client
from storm.client import Document
from storm.client import path
from storm.heat import names

#: Heat's ``Resource``.
Resource = Any

_MOST_NAMED = 5


def refuse_replacement(binding: Resource, name: str) -> None:
    """Refuse an update in which the named volume would become a blank one."""
    for volume in _deployed(binding, name=name):
        if (
            volume.resource_id
            and _is_written_off(volume)
            and binding.client().bindings.list(volume_id=volume.resource_id)
        ):
            raise exception.StackValidationFailed(
                path=['resources', name],
                message=f'it is {"_".join(volume.state)}, so Heat would put '
                f'a blank volume in the place of {volume.resource_id}. If '
                'that is sound, check the stack again. To give it up, remove '
                'it from its chain first',
            )


def refuse_deletion(binding: Resource, item: Document) -> None:
    """Keep a binding whose volume would be next to go, with no copy left."""
    volume_id, dispersed = item['volume_id'], path.has_members(item)
    for volume in _going(binding, volume_id):
        if peril := _peril(binding, volume, dispersed):
            save = 'Export it' if dispersed else 'Clone it or back it up'
            raise exception.Error(
                f'Heat would delete volume {volume_id} with no backup, '
                f'since {peril}. {save}, run "openstack storm chain remove '
                f'volume --keep-data", and try again'
            )
        deleted = volume.t.deletion_policy() == volume.t.DELETE
        if deleted and (held := _listed(_in_store(binding.client(), item))):
            raise exception.Error(
                f'Heat would delete volume {volume_id}, whose store also '
                f'holds {held}. Delete or dismiss each, and try again'
            )


def is_going(binding: Resource, item: Document) -> bool:
    """Tell whether Heat deletes the binding's volume next."""
    return any(True for _ in _going(binding, item['volume_id']))


def _going(binding: Resource, volume_id: str) -> Iterator[Resource]:
    for volume in _deployed(binding, physical_resource_id=volume_id):
        retained = volume.t.deletion_policy() == volume.t.RETAIN
        stays = volume.name in binding.stack.defn.enabled_rsrc_names()
        if not retained and (volume.replaced_by or not stays):
            yield volume


def _in_store(storm: client.Client, item: Document) -> Iterator[str]:
    """Name what goes with a volume, though no template has asked for it.

    Cinder refuses to delete a volume that has snapshots of Cinder's own.
    """
    if not item.get('store'):
        return
    for clone in storm.bindings.list(store_binding_id=item['id']):
        yield f'the clone {clone["volume_id"]}'
    snapshots = storm.snapshots.list(store_binding_id=item['id'])
    for each in snapshots:
        if each['manual'] and each['state'] in ('creating', 'ready'):
            yield f'the snapshot {each["name"] or each["id"]}'
    for incident in storm.incidents.list(binding_id=item['id']):
        if snapshots and incident['state'] != 'dismissed':
            yield f'the snapshots of incident {incident["id"]}'


def _listed(things: Iterable[str]) -> str:
    every = list(things)
    more = len(every) - _MOST_NAMED
    named = ', '.join(every[:_MOST_NAMED])
    return f'{named} and {more} more' if more > 0 else named


def _peril(binding: Resource, volume: Resource, dispersed: bool) -> str | None:
    if volume.t.deletion_policy() == volume.t.SNAPSHOT:
        if dispersed:
            return 'one would hold only one of its members'
        skipped = volume.state == (volume.UPDATE, volume.FAILED)
        return 'it makes none after a failed update' if skipped else None
    if volume.replaced_by and volume.status == volume.FAILED:
        return 'it has failed and been replaced'
    # The template that asked is forgotten by the time of a second attempt.
    note = f'asked_of_{volume.current_template_id}'
    asked = binding.data().get(note) or _latest_policy(binding, volume.name)
    if asked in (volume.t.RETAIN, volume.t.SNAPSHOT):
        binding.data_set(note, asked)
        return f'no update has brought it the deletion policy {asked}'
    return None


def _is_written_off(volume: Resource) -> bool:
    return bool(
        volume.status == volume.FAILED
        and (volume.action == volume.CHECK or volume.needs_replace_failed())
    )


def _latest_policy(binding: Resource, name: str) -> str | None:
    """Give the deletion policy in the last template that has a resource."""
    stack = binding.stack
    latest = stack.defn
    if name not in latest.enabled_rsrc_names() and stack.prev_raw_template_id:
        before = template.Template.load(
            binding.context, stack.prev_raw_template_id
        )
        latest = latest.clone_with_new_template(before, stack.identifier())
    if name not in latest.enabled_rsrc_names():
        return None
    return str(latest.resource_definition(name).deletion_policy())


def _deployed(binding: Resource, **wanted: str) -> Iterator[Resource]:
    """Give the stack's volumes, each as the last update to reach it left it.

    Each is of use only until the next, since it does not hold on to its stack.
    """
    # Heat validates an update on a new stack, which has only this id.
    stack_id = binding.stack.id or binding.stack.parameters.get('OS::stack_id')
    records = resource_records.Resource.get_all_active_by_stack(
        binding.context, stack_id
    )
    for record in records.values():
        if all(record[key] == value for key, value in wanted.items()):
            loaded, _definition, _stack = resource.Resource.load(
                binding.context, record.id, None, False, {}
            )
            if any(map(loaded.has_interface, names.VOLUMES)):
                yield loaded
