"""The dependencies that a binding needs and a template rarely states.

Heat creates in the order chain, volume, binding, attachment, and deletes in
the reverse. The volume goes before the chain so that its key can go after it.
"""

from collections.abc import Iterator
import contextlib
from typing import Any

from heat.engine import function

from storm.heat import names

#: Heat's ``Resource`` and ``Dependencies``.
Resource = Any
Dependencies = Any

#: What Heat gives for text that it cannot know yet.
_UNKNOWN = ''
#: The types that attach volumes: a property with an id, or with a list of
#: maps and the key of the id in each.
_USERS = (
    ('OS::Cinder::VolumeAttachment', 'volume_id', None),
    ('AWS::EC2::VolumeAttachment', 'VolumeId', None),
    ('OS::Nova::Server', 'block_device_mapping', 'volume_id'),
    ('OS::Nova::Server', 'block_device_mapping_v2', 'volume_id'),
    ('AWS::EC2::Instance', 'Volumes', 'VolumeId'),
)


def add(binding: Resource, deps: Dependencies) -> None:
    chain, volume = chain_of(binding), volume_of(binding)
    users = list(_users(binding, volume))
    for later, earlier in (
        (volume, chain),
        (binding, chain),
        (binding, volume),
        *((user, binding) for user in users),
    ):
        if later and earlier and not _requires(deps, earlier, later):
            deps += (later, earlier)


def chain_of(binding: Resource) -> Resource | None:
    """Give a binding's chain, if that is in the same stack."""
    return _named(binding.stack, value(binding, 'chain'), names.CHAIN)


def volume_of(binding: Resource) -> Resource | None:
    """Give a binding's volume, if that is in the same stack."""
    return _named(binding.stack, value(binding, 'volume'), *names.VOLUMES)


def twin_of(resource: Resource, name: str) -> Resource | None:
    """Give another of its type that is known to have the same property."""
    # Text that is made from what is not yet known may only seem alike.
    guessed = any(function.all_dep_attrs(resource.properties.data.get(name)))
    own = value(resource, name)
    if own and resource.stack.strict_validate and not guessed:
        for each in resource.stack.values():
            alike = type(each) is type(resource) and each is not resource
            if alike and value(each, name) == own:
                return each
    return None


def _named(stack: Any, reference: str, *types: str) -> Resource | None:
    for each in stack.values():
        if any(map(each.has_interface, types)) and reference in _aliases(each):
            return each
    return None


def _aliases(resource: Resource) -> set[str]:
    """Give all that may stand for it in a property."""
    aliases = {resource.stack.defn[resource.name].FnGetRefId()}
    aliases |= {resource.resource_id, resource.external_id}
    if 'name' in resource.properties:
        aliases.add(value(resource, 'name'))
    return aliases - {None, _UNKNOWN}


def _users(binding: Resource, volume: Resource | None) -> Iterator[Resource]:
    """Give what attaches the volume, or may turn out to."""
    reference = value(binding, 'volume')
    ours = _aliases(volume) if volume else {reference}
    if reference and not volume:
        # Heat's attachments take only an id. Validation tells of a bad name.
        with contextlib.suppress(Exception):
            ours.add(binding.client_plugin().get_volume(reference))
    for each in binding.stack.values():
        for theirs in _attached_by(each):
            if _UNKNOWN in (reference, theirs) or theirs in ours:
                yield each


def _attached_by(resource: Resource) -> Iterator[str]:
    for kind, name, key in _USERS:
        if resource.has_interface(kind):
            given = value(resource, name)
            if key is None or given == _UNKNOWN:
                yield given
            else:
                yield from (m[key] for m in given or () if m[key] is not None)


def value(resource: Resource, name: str) -> Any:
    """Give a property, or empty text if it cannot be known yet."""
    try:
        return resource.properties[name]
    except (TypeError, ValueError):
        # It is wrong, which validation tells, or needs what is not yet made.
        return _UNKNOWN


def _requires(deps: Dependencies, one: Resource, other: Resource) -> bool:
    return any(each is one for each in deps[other])
