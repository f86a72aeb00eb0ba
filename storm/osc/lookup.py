"""What the names on a command line stand for.

A name is looked up in the caller's project. An ID also finds what belongs to
another, if the caller may see it.
"""

import contextlib
from typing import Any

from openstack import exceptions as sdk_errors
from osc_lib import exceptions
from oslo_utils import uuidutils

from storm import client
from storm.client import errors
from storm.client import projects


class Lookup:
    def __init__(self, storm: client.Client, client_manager: Any) -> None:
        self._storm = storm
        self._manager = client_manager

    @property
    def standalone(self) -> bool:
        """Whether StorM runs with no Keystone, and no cloud around it."""
        return self._manager.auth_ref is None

    def project_id(self, name: str | None, domain: str | None = None) -> str:
        """Give an id, or ``projects.CURRENT`` for the caller's own."""
        if name is None:
            return projects.CURRENT
        if self.standalone:
            return name
        own = self._manager.auth_ref
        own_domain = None, own.project_domain_id, own.project_domain_name
        if name in (own.project_id, own.project_name) and domain in own_domain:
            return projects.CURRENT
        identity = self._manager.sdk_connection.identity
        try:
            within = {}
            if domain is not None:
                found = identity.find_domain(domain, ignore_missing=False)
                within['domain_id'] = found.id
            project = identity.find_project(
                name, ignore_missing=False, **within
            )
        except sdk_errors.SDKException as error:
            # What a deleted project has left is reached by its id.
            if uuidutils.is_uuid_like(name):
                return name
            raise exceptions.CommandError(
                f'cannot find project {name!r}; give its ID: {error}'
            ) from error
        return str(project.id)

    def chain(self, name: str, **scope: Any) -> client.Document:
        try:
            return self._storm.chains.find(name, **scope)
        except errors.NotFound as error:
            error.add_note('"openstack storm chain list" shows the chains.')
            raise

    def binding(self, name: str, **filters: Any) -> client.Document:
        """Find a binding by its volume's name or ID, or by its own ID."""
        bindings = self._storm.bindings
        try:
            return bindings.find_by_volume(name, **filters)
        except errors.NotFound:
            if uuidutils.is_uuid_like(name) and not any(filters.values()):
                with contextlib.suppress(errors.NotFound):
                    return bindings.get(name)
                with contextlib.suppress(errors.NotFound, errors.Forbidden):
                    return bindings.find_by_volume(name, all_projects=True)
            raise

    def binding_id(self, name: str) -> str:
        """An ID is taken as it is, since events outlive their binding."""
        if uuidutils.is_uuid_like(name):
            return name
        return str(self.binding(name)['id'])

    def volume_id(self, name: str, **filters: Any) -> str:
        """Find a volume that is in a chain, or that may have left one."""
        try:
            return str(self.binding(name, **filters)['volume_id'])
        except errors.NotFound as error:
            if uuidutils.is_uuid_like(name):
                return name
            search = self._in_snapshots if self.standalone else self._in_cinder
            if found := search(name):
                return found
            error.add_note('If it has left its chain, give its ID.')
            raise

    def snapshot(self, name: str, volume: str | None) -> client.Document:
        """Find a snapshot by its ID, or by its name, within any volume."""
        volume_id = None if volume is None else self.volume_id(volume)
        try:
            return self._storm.snapshots.find(name, volume_id=volume_id)
        except errors.NotFound as error:
            if volume is not None:
                error.add_note(f'Only volume {volume!r} was searched.')
            error.add_note('"openstack storm snapshot list" shows them.')
            raise
        except errors.Conflict as error:
            error.add_note('Or say whose it is, with --volume.')
            raise

    def _in_snapshots(self, name: str) -> str | None:
        """A kept store's snapshots still know their volume's name."""
        try:
            listed = self._storm.snapshots.list(limit=None)
        except errors.TooOld:
            return None
        ids = {s['volume_id'] for s in listed if s['volume_name'] == name}
        return ids.pop() if len(ids) == 1 else None

    def _in_cinder(self, name: str) -> str | None:
        try:
            storage = self._manager.sdk_connection.block_storage
            volume = storage.find_volume(name, details=False)
        except sdk_errors.SDKException as error:
            raise exceptions.CommandError(
                f'cannot find volume {name!r}; give its ID: {error}'
            ) from error
        return str(volume.id) if volume else None
