"""What a relay is started with. Pure functions of a volume's orders."""

from collections.abc import Iterable
import dataclasses
from typing import Any

from storm.rpc import box


def arguments(volume: box.Volume, services: Iterable[str]) -> list[str]:
    """Return the arguments that every task has. None of them is a secret."""
    words = ['--initiator-name', volume.initiator_name]
    # Through a passive relay, hosts see the storage's own serial number.
    if volume.mode is box.Mode.ACTIVE:
        words += ['--serial', volume.serial]
    if volume.sole_lun:
        words.append('--sole-lun')
    for service in services:
        words += ['--service', service]
    return [*words, volume.url]


def secrets(volume: box.Volume) -> dict[str, Any]:
    """Return the fields of the ``start`` command."""
    fields: dict[str, Any] = {}
    if volume.mode is box.Mode.ACTIVE:
        fields['accounts'] = accounts(volume)
    if volume.backend_secret is not None:
        fields['backend_secret'] = volume.backend_secret
    if volume.copy and volume.copy.secret is not None:
        fields['plain_secret'] = volume.copy.secret
    members = volume.roster.members if volume.roster else ()
    if legs := (*members, volume.log) if volume.log else members:
        fields['leg_secrets'] = [
            {'name': each.url, 'secret': each.secret}
            for each in legs
            if each.secret is not None
        ]
    # These two open no service that could take a key.
    keyless = volume.task in (box.Task.CHOOSE, box.Task.DRAIN)
    if volume.key is not None and not keyless:
        fields['keys'] = {'encrypt': volume.key}
    return fields


def accounts(volume: box.Volume) -> list[dict[str, str]]:
    return [{'name': name, 'secret': key} for name, key in volume.accounts]


def digest(volume: box.Volume) -> str:
    """Fingerprint what it takes a new relay to change."""
    copies = volume.replication and dataclasses.replace(
        volume.replication, verify=None, rebuild=None
    )
    members = volume.dispersal and dataclasses.replace(
        volume.dispersal, verify=None, rebuild=None
    )
    return dataclasses.replace(
        volume,
        accounts=(),
        key_ref=None,
        sole_lun=False,
        rescans=0,
        other_key_ref=None,
        other_key_action=None,
        monitor=None,
        replication=copies,
        dispersal=members,
        log=volume.log and dataclasses.replace(volume.log, fresh=False),
        # Nothing of it is on the command line.
        clone=None,
    ).digest
