"""What a running lab remembers, so that ``up`` can be repeated."""

from collections.abc import Callable

from cloudlab import layout

_NETWORK = layout.DATA / 'network'
_DONE = layout.DATA / 'done'


def network() -> str:
    """Neutron's mechanism driver: ``ovs`` or ``ovn``."""
    return _NETWORK.read_text() if _NETWORK.exists() else 'ovs'


def set_network(name: str) -> None:
    _NETWORK.write_text(name)


def once(name: str, action: Callable[[], object]) -> None:
    if not is_done(name):
        action()
        _DONE.mkdir(exist_ok=True)
        (_DONE / name).touch()


def is_done(name: str) -> bool:
    return (_DONE / name).exists()


def forget(name: str) -> None:
    (_DONE / name).unlink(missing_ok=True)
