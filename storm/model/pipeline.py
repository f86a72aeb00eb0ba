"""Which stacks of services make sense, listed from the VM to the storage."""

from collections.abc import Sequence

from storm.model import catalogue
from storm.model import errors
from storm.model.service import Service
from storm.model.status import Mode

_FAN_OUT = ('replicate', 'disperse')


def check(services: Sequence[Service], mode: Mode) -> None:
    """Refuse a stack that is wrong, or that this release cannot run."""
    for service in services:
        try:
            catalogue.get(service.name).check(service)
        except errors.NotFound as error:
            raise errors.InvalidService(str(error)) from None
    check_order(services)
    if mode is not Mode.ACTIVE:
        raise errors.Unsupported(
            f'mode {mode} is not available in this release; use active'
        )
    for service in services:
        if not catalogue.get(service.name).available:
            raise errors.Unsupported(
                f'service {service.name} is not available in this release'
            )


def check_order(services: Sequence[Service]) -> None:
    names = [service.name for service in services]
    for name in names:
        if names.count(name) > 1:
            raise errors.InvalidOrder(f'{name} can appear only once')
    if all(name in names for name in _FAN_OUT):
        raise errors.InvalidOrder(
            'a chain can have replicate or disperse, but not both'
        )
    for name in names[:-1]:
        if name in _FAN_OUT:
            raise errors.InvalidOrder(
                f'{name} must come last, so that every copy passes through '
                'the other services'
            )
    if 'encrypt' not in names:
        return
    cipher = names.index('encrypt')
    if 'cache' in names[:cipher]:
        raise errors.InvalidOrder(
            'cache must come after encrypt, so that no plaintext reaches '
            "the middle-box's disk"
        )
    for service in services[cipher + 1 :]:
        if service.name in ('monitor', 'dedup'):
            raise errors.InvalidOrder(
                f'{service.name} needs plaintext, so it must come before '
                'encrypt'
            )
        if service.name == 'replicate' and service.values('only'):
            raise errors.InvalidOrder(
                'replicate with only= needs plaintext, so it cannot follow '
                'encrypt'
            )


def formats(services: Sequence[Service]) -> bool:
    """Tell whether the stack keeps a format of its own on the volume."""
    return any(catalogue.get(service.name).formats for service in services)


def needs_key(services: Sequence[Service]) -> bool:
    return any(catalogue.get(service.name).needs_key for service in services)


def overhead(services: Sequence[Service]) -> int:
    """Tell how many bytes of a volume the stack keeps for itself."""
    return sum(catalogue.get(service.name).overhead for service in services)
