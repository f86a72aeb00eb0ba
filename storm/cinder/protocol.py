"""What StorM's volume driver and its part of Cinder agree on.

Both sides import this, so it must not import Cinder.
"""

from collections.abc import Mapping
import contextlib
import enum
import ipaddress
import re
from typing import Any

from oslo_utils import strutils
from oslo_utils import uuidutils

#: The back end's capability, and the extra spec that asks for it.
CAPABILITY = 'storm_splice'
#: The capability that tells what a back end's wrapper can do, and this
#: release's value of it. From 1 on, a wrapper answers ``INQUIRY``.
REVISION_CAPABILITY, REVISION = 'storm_revision', 2
#: The first revision that guards the volumes of a store.
STORES_SINCE = 2
#: The connector that only asks who holds a volume. Cinder's own manager would
#: export the volume to it, so send it to no other.
INQUIRY = {'storm_inquiry': 'holder'}
#: The ``driver_volume_type`` of the answer to a claim.
ANSWER_TYPE = 'storm'

CINDER_ENCRYPTS = (
    'its type has Cinder encrypt it on the compute host, so a chain would '
    'see only ciphertext'
)

#: The volume's property that holds the latest refusal.
REFUSED = 'storm_refused'

#: A member's properties. It has OWNER until it has been given to that project.
TAG = 'storm_tag'
ROLE = 'storm_role'
ORIGINAL = 'storm_original'
OWNER = 'storm_owner'
PLACEMENT = 'storm_placement'
MARK = 'storm_mark'
MEMBER_PROPERTIES = frozenset({TAG, ROLE, ORIGINAL, OWNER, PLACEMENT, MARK})
#: Its tag and its original again, in admin metadata.
MEMBER = 'storm_member'
MEMBER_OF = 'storm_member_of'
#: The ``ROLE`` of a member that holds a part of a dispersed store.
STORE_MEMBER = 'member'
#: That of the log of a cache.
LOG = 'log'
#: The property of such a part that was left to its owner. The parts of one
#: store are linked by it: each names the volume that was bound.
PART_OF = 'storm_part_of'

_BINDING = 'storm_binding'
_RECLAIM = 'storm_reclaim'
_SNAPSHOT = 'storm-'
_ISCSI_PORT = 3260


class Outcome(enum.StrEnum):
    """How a claim ended. Cinder's API would hide an exception's cause."""

    CONNECTED = 'connected'
    BUSY = 'busy'
    REFUSED = 'refused'
    FAILED = 'failed'
    #: It was an inquiry.
    TOLD = 'told'


class StoreRole(enum.StrEnum):
    """What a volume is to a store, as an admission says it."""

    #: It holds all of one.
    WHOLE = 'whole'
    #: It holds a part of a dispersed one.
    PART = 'part'
    #: It holds nothing, and hosts attach a clone by it.
    HANDLE = 'handle'


def is_chainable(extra_specs: Mapping[str, str]) -> bool:
    """Read a volume type's specs, in any spelling the scheduler takes."""
    return any(
        strutils.bool_from_string(
            extra_specs.get(key, '').strip().removeprefix('<is>')
        )
        for key in (CAPABILITY, f'capabilities:{CAPABILITY}')
    )


def connector(claim_id: str, initiator: str) -> dict[str, Any]:
    """Describe a relay to a back end, as os-brick describes a host."""
    return {
        'host': f'storm-{claim_id}',
        'initiator': initiator,
        'multipath': False,
        'os_type': 'linux',
        'platform': 'x86_64',
    }


def naming(binding_id: str) -> dict[str, str]:
    """Make the connector that asks for a binding's claim, or for its end."""
    return {_BINDING: binding_id}


def binding_named(connector: object) -> object:
    return connector.get(_BINDING) if isinstance(connector, dict) else None


def naming_member(tag: str) -> dict[str, str]:
    """Make the connector that asks for a member's export, or its release."""
    return {MEMBER: tag}


def member_named(connector: object) -> str | None:
    return connector.get(MEMBER) if isinstance(connector, dict) else None


def reclaiming(tag: str, original_id: str) -> dict[str, list[str]]:
    """Make the connector that asks for a kept part to be a member again."""
    return {_RECLAIM: [tag, original_id]}


def reclaim_named(connector: object) -> list[str] | None:
    return connector.get(_RECLAIM) if isinstance(connector, dict) else None


def snapshot_name(tag: str) -> str:
    return _SNAPSHOT + tag


def names_snapshot(name: str | None) -> bool:
    """Tell whether a name is that of a snapshot which StorM takes."""
    before, _, tag = (name or '').partition(_SNAPSHOT)
    return not before and uuidutils.is_uuid_like(tag)


def answer(
    outcome: Outcome, reason: str = '', **more: object
) -> dict[str, Any]:
    return {
        'driver_volume_type': ANSWER_TYPE,
        'data': {'outcome': outcome.value, 'reason': reason, **more},
    }


def export(kind: str, data: Mapping[str, Any]) -> dict[str, Any]:
    """Pick what a relay needs out of a back end's connection info.

    :raises ValueError: if a relay could not use it.
    """
    if kind != 'iscsi':
        raise ValueError(f'its back end speaks {kind}, and chains need iSCSI')
    host, port = _portal(data['target_portal'])
    return {
        'host': host,
        'port': port,
        'iqn': data['target_iqn'],
        'lun': int(data.get('target_lun', 0)),
        'username': data.get('auth_username') or None,
        'secret': data.get('auth_password') or None,
    }


def _portal(text: str) -> tuple[str, int]:
    """Read ADDRESS[:PORT][,TAG], whose tag is its portal group's number."""
    if match := re.fullmatch(r'([\d.]+)(?::(\d+))?(?:,(\d+))?', text, re.A):
        port, tag = int(match[2] or _ISCSI_PORT), int(match[3] or 0)
        if 0 < port < 65536 and tag < 65536:
            with contextlib.suppress(ValueError):
                return str(ipaddress.IPv4Address(match[1])), port
    raise ValueError("its back end's portal is not an IPv4 address and port")
