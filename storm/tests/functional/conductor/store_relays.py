"""What the simulation's boxes do for a volume with a store, and a clone."""

import urllib.parse

from storm import db
from storm.rpc import box
from storm.rpc import box_client
from storm.tests.functional.conductor import mirrors
from storm.tests.functional.conductor import vaults
from storm.tests.functional.conductor.promises import promise


def name(service):
    """Turn "/plugins/cipher.so,key=1" into "cipher"."""
    return service.partition(',')[0].rpartition('/')[2].removesuffix('.so')


def names(volume):
    """Name a relay's services, but for StorM's insight."""
    services = volume.services
    return tuple(name(s) for s in services if s.split(',')[0] != 'insight')


class StoreRelays:
    """A part of ``agents.Boxes``, which has the paths and other services."""

    def versions(self, endpoint, binding_id):
        vault = self._keeper_at(endpoint, binding_id)[1].vault
        tree = tuple(vault.tree())
        return box.Versions(revision=vault.revision, versions=tree)

    def take_snapshot(self, endpoint, binding_id, name, of=None):
        agent, keeper = self._keeper_at(endpoint, binding_id, writing=True)
        is_clone = agent.volume(binding_id).clone
        origin = of or (binding_id if is_clone else box.FIRST_VERSION)
        made = self._simulation.vaults.snapshot(keeper.vault, name, origin)
        self._refresh(agent, keeper)
        return made

    def delete_version(self, endpoint, binding_id, name):
        agent, keeper = self._keeper_at(endpoint, binding_id, writing=True)
        if name == box.FIRST_VERSION or agent.volume(name):
            raise box_client.Refused(f"'{name}' is in use")
        self._simulation.contents.pop(keeper.vault.handles.get(name), None)
        keeper.vault.delete(name)
        self._refresh(agent, keeper)

    def leakage(self, endpoint, binding_id, measurement):
        agent, keeper = self._keeper_at(endpoint, binding_id)
        services = keeper.vault.services
        if agent.volume(binding_id).clone:
            services = services[:1]
        if 'disperse' not in services:
            raise box_client.Refused('the volume is not dispersed by itself')
        return keeper.measure((binding_id, measurement))

    def _keeper_at(self, endpoint, binding_id, writing=False):
        agent = self._reach(endpoint)
        volume = agent.volume(binding_id)
        keeper = volume and agent.keepers.get(volume.first_id)
        if not keeper:
            raise box_client.BoxError(f'no store of {binding_id} is open')
        first = agent.volume(volume.first_id)
        if writing and not keeper.can_write(self._members(agent, first)):
            raise box_client.BoxError('the store is stalled')
        return agent, keeper

    def _follow_clone(self, agent, volume, services):
        """Return a clone's handle, if the store's relay exports it."""
        first = agent.volume(volume.clone.store)
        keeper = agent.keepers.get(volume.clone.store)
        if not (keeper and volume.binding_id in keeper.vault.versions):
            return None, services
        below, passed = self._follow(agent, first, first.url)
        above = len(names(first)) - len(vaults.from_store_down(first))
        handle = below and self._simulation.stores.disk(volume.serial)
        return handle, services + passed[above:]

    def _members(self, agent, volume):
        """Return the disks that a store can use, by their ids."""
        if volume.dispersal:
            return self._reached(agent, volume)
        disk, _ = self._follow(agent, volume, volume.url)
        return {volume.serial: disk} if disk else {}

    def _run_store(self, agent, volume, last):
        promise(
            bool(volume.dispersal) == ('disperse' in vaults.services(volume)),
            'disperse is given its members',
        )
        reached = {} if self.storage_away else self._members(agent, volume)
        if volume.task in (box.Task.FORMAT, box.Task.ERASE):
            return self._format_or_erase(agent, volume, reached, last)
        keeper = agent.keepers.get(volume.binding_id)
        if keeper is None:
            if refusal := self._open_store(agent, volume, reached):
                return refusal
            keeper = agent.keepers[volume.binding_id]
        if volume.task is not box.Task.CHECK:
            keeper.tick(volume, reached)
        if volume.task in (box.Task.CHECK, box.Task.COPY):
            del agent.keepers[volume.binding_id]
            return self._run_stack(agent, volume, last)
        if not keeper.can_write(reached):
            outcome = {'state': box.State.STALLED, 'reason': 'too few members'}
        elif volume.rollback:
            outcome = self._roll_back(keeper.vault, box.FIRST_VERSION, volume)
        else:
            outcome = self._run_stack(agent, volume, last)
            self._resize(outcome, keeper.vault, box.FIRST_VERSION, volume)
        if outcome['state'] is box.State.FAILING:
            del agent.keepers[volume.binding_id]
            return outcome | {'store': None, 'dispersal': None}
        return outcome | self._report(agent, volume, reached)

    def _open_store(self, agent, volume, reached):
        """Return the outcome of a relay that will not, or else None."""
        simulation = self._simulation
        if not reached:
            return vaults.failing('connection refused')
        vault = simulation.vaults.find(volume, reached)
        if not vault or vault.services != tuple(vaults.services(volume)):
            lasting = volume.task is not box.Task.SERVE
            return (vaults.refused if lasting else vaults.failing)('no store')
        line = mirrors.command_line(volume)
        keeper = vaults.Keeper(simulation.vaults, simulation, vault, line)
        if not keeper.can_read(reached):
            return vaults.failing('disperse: too few members')
        simulation.vaults.open(vault, volume)
        agent.keepers[volume.binding_id] = keeper
        return None

    def _format_or_erase(self, agent, volume, reached, last):
        stores = self._simulation.vaults
        vault = stores.find(volume, reached)
        if volume.task is box.Task.FORMAT:
            given = volume.dispersal.members if volume.dispersal else ()
            if len(reached) <= len(given):
                return vaults.failing('connection refused')
            if refusal := stores.format(volume, reached):
                return refusal
            if not volume.key_ref:
                return vaults.DONE
        elif vault and (missing := vault.members.keys() - reached.keys()):
            if missing - set(volume.dispersal.retired):
                return vaults.failing('an erase must reach every member')
            stores.erase(vault)
            self._simulation.contents.pop(volume.serial, None)
            return vaults.DONE
        outcome = self._run_stack(agent, volume, last)
        if volume.task is box.Task.ERASE and vault and outcome == vaults.DONE:
            stores.erase(vault)
        return outcome

    def _run_clone(self, agent, volume, last):
        promise(not vaults.services(volume), 'a clone has no store of its own')
        promise(
            urllib.parse.urlsplit(volume.url).hostname == box.EXPORT_HOST,
            'an export stays in its box',
        )
        stores, name = self._simulation.vaults, volume.binding_id
        first = agent.volume(volume.clone.store)
        keeper = agent.keepers.get(volume.clone.store)
        if not (keeper and keeper.can_write(self._members(agent, first))):
            served = last.get('state') in ('serving', 'stalled')
            state = box.State.STALLED if served else box.State.FAILING
            return {'state': state, 'reason': 'its store is not being served'}
        vault = keeper.vault
        if volume.task is box.Task.FORMAT:
            outcome = stores.clone(vault, volume)
        elif volume.task is box.Task.ERASE:
            asked = volume.serial in self._simulation.condemned
            promise(asked or name not in vault.versions, 'erase is asked')
            self._simulation.contents.pop(volume.serial, None)
            vault.delete(name)
            outcome = vaults.DONE
        elif name not in vault.versions:
            return vaults.failing(f"the store has no version '{name}'")
        elif volume.rollback:
            outcome = self._roll_back(vault, name, volume)
        else:
            stores.follow(vault, volume)
            if volume.task is box.Task.SERVE:
                vault.grow(name, volume.clone.size)
            outcome = self._run_stack(agent, volume, last)
            self._resize(outcome, vault, name, volume)
        self._refresh(agent, keeper)
        return outcome

    def _roll_back(self, vault, name, volume):
        if vault.versions[name].generation != volume.rollback.generation:
            attached = self._simulation.all(
                db.splices, binding_id=volume.binding_id
            )
            promise(not attached, 'only a detached volume is rolled back')
        return self._simulation.vaults.roll_back(vault, name, volume)

    def _resize(self, outcome, vault, name, volume):
        """Let a version's size take the place of the volume's."""
        if outcome['state'] is box.State.SERVING:
            disk = self._simulation.stores.disk(volume.serial)
            outcome['size'] += vault.versions[name].size - disk.volume.size

    def _report(self, agent, volume, reached):
        keeper = agent.keepers[volume.binding_id]
        exports = tuple(
            each.binding_id
            for each in agent.wanted.volumes
            if each.binding_id in keeper.vault.versions
            and each.task in (box.Task.SERVE, box.Task.CHECK, box.Task.COPY)
        )
        return keeper.report(volume, reached, exports)

    def _refresh(self, agent, keeper):
        """Have the status show a change of versions at once."""
        for volume in agent.wanted.volumes:
            outcome = agent.outcomes.get(volume.digest)
            if outcome and agent.keepers.get(volume.binding_id) is keeper:
                reached = self._members(agent, volume)
                agent.outcomes[volume.digest] = outcome | self._report(
                    agent, volume, reached
                )

    def _is_handle(self, volume):
        stores = self._simulation.vaults.labels.values()
        return any(volume.serial in each.handles.values() for each in stores)
