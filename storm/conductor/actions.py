"""Carries out the planner's steps."""

from collections.abc import Sequence
import contextlib
import dataclasses
import functools
import secrets

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor import observer
from storm.conductor import steps
from storm.conductor import wanted
from storm.conductor.world import World
from storm.drivers import compute
from storm.drivers import errors as driver_errors
from storm.model import errors
from storm.rpc import box

KEY_BYTES = 32
#: So that a slow key service does not make a step outlast the lease.
KEYS_PER_STEP = 32


class Actions:
    """Takes one step on the strength of one look at the world.

    A write to a binding names the generation that was seen, and so fails if
    the tenant has meanwhile asked for something else.
    """

    def __init__(
        self,
        ctx: context.Context,
        lease: db.leases.Lease,
        world: World,
        seen: observer.Observer,
    ) -> None:
        self._ctx = ctx
        self._drivers = ctx.drivers
        self._write = functools.partial(ctx.write, lease)
        self._world = world
        self._chain = world.chain
        self._seen = seen

    @functools.singledispatchmethod
    def take(self, step: steps.Step) -> None:
        raise NotImplementedError(step)

    # The network and the box

    @take.register
    def _place(self, step: steps.Place) -> None:
        chain = self._chain
        with self._write() as tx:
            host = min(
                self._ctx.conf.conductor.gateway_hosts,
                key=lambda host: db.chains.count(tx, gateway_host=host),
            )
            db.chains.update(tx, chain.id, gateway_host=host)
            db.middleboxes.add(
                tx,
                model.Middlebox(
                    project_id=chain.project_id, chain_id=chain.id
                ),
            )

    @take.register
    def _create_network(self, step: steps.CreateNetwork) -> None:
        self._seen.forget_platform()
        self._drivers.network.create_network(
            self._chain.id, self._chain.project_id, step.gateway_host
        )

    @take.register
    def _create_port(self, step: steps.CreatePort) -> None:
        self._seen.forget_platform()
        self._drivers.network.create_port(self._chain.id, step.box_id)

    @take.register
    def _boot_box(self, step: steps.BootBox) -> None:
        self._seen.forget_platform()
        # A lost box may have left processes or files behind.
        self._drivers.compute.delete(step.box_id)
        boot_data = box.BootData(
            box_id=step.box_id,
            authority=self._ctx.authority.certificate,
            identity=self._ctx.authority.issue_box(step.box_id),
        )
        self._drivers.compute.create(
            compute.BoxSpec(
                box_id=step.box_id,
                chain_id=self._chain.id,
                project_id=self._chain.project_id,
                port=step.port,
                boot_data=boot_data.to_bytes(),
            )
        )
        # The switch has a new interface, and must be told again what it is.
        self._seen.note_reports([])

    @take.register
    def _start_box(self, step: steps.StartBox) -> None:
        self._seen.forget_platform()
        self._drivers.compute.start(step.box_id)

    @take.register
    def _discard_box(self, step: steps.DiscardBox) -> None:
        self._seen.forget_platform()
        self._drivers.compute.delete(step.box_id)

    @take.register
    def _record_box(self, step: steps.RecordBox) -> None:
        with self._write() as tx:
            db.middleboxes.update(
                tx,
                step.box_id,
                compute_id=step.compute_id,
                address=step.address,
            )

    # The agents

    @take.register
    def _publish(self, step: steps.Publish) -> None:
        with self._write() as tx:
            generation = self._next_revision(tx)
            gateways = dataclasses.replace(
                step.gateways, generation=generation
            )
            db.published.put(tx, self._chain.id, gateways)

    @take.register
    def _steer(self, step: steps.Steer) -> None:
        reports = self._ctx.gateways.sync(step.gateway_host)
        self._seen.note_reports(reports)
        for report in reports:
            if report.chain_id == self._chain.id and report.error:
                raise errors.Unavailable(
                    f'cannot build the gateways: {report.error}'
                )

    @take.register
    def _load_box(self, step: steps.LoadBox) -> None:
        self._load(step.volumes)

    @take.register
    def _send_key(self, step: steps.SendKey) -> None:
        assert self._world.status
        volumes = {volume.binding_id: volume for volume in step.volumes}
        volumes[step.subject] = self._with_key(volumes[step.subject])
        # A new box lacks them all. One that fails here has a step of its own.
        others = [
            status.binding_id
            for status in self._world.status.volumes
            if status.lacks_key
            and status.binding_id in volumes
            and volumes[status.binding_id].lacks_key
        ]
        for name in others[:KEYS_PER_STEP]:
            with contextlib.suppress(driver_errors.DriverError):
                volumes[name] = self._with_key(volumes[name])
        self._load(tuple(volumes.values()))

    def _with_key(self, volume: box.Volume) -> box.Volume:
        assert volume.key_ref
        key = self._drivers.keys.fetch(self._chain.project_id, volume.key_ref)
        return dataclasses.replace(volume, key=key.hex())

    def _load(self, volumes: tuple[box.Volume, ...]) -> None:
        endpoint = wanted.endpoint(self._world.recorded.published)
        assert endpoint and self._world.status
        with self._write() as tx:
            # The box is ahead if the database was restored from a backup.
            generation = self._next_revision(tx, self._world.status.generation)
        self._seen.note_status(None)
        orders = box.Wanted(generation=generation, volumes=volumes)
        self._seen.note_status(self._ctx.boxes.load(endpoint, orders))

    def _next_revision(self, tx: db.Transaction, at_least: int = 0) -> int:
        last = db.chains.get(tx, self._chain.id).revision
        revision = max(last, at_least) + 1
        db.chains.update(tx, self._chain.id, revision=revision)
        return revision

    # Bindings

    @take.register
    def _connect(self, step: steps.Connect) -> None:
        binding = self._binding(step)
        try:
            connection = self._drivers.volume.connect(
                binding.volume_id, binding.id, wanted.initiator_name(binding)
            )
        except (driver_errors.NotFound, driver_errors.Refused) as error:
            if binding.format_state.touched:
                raise
            self._refuse(steps.Refuse(binding.id, str(error)))
            return
        document = dataclasses.asdict(connection)
        if document != binding.connection:
            with self._write() as tx:
                db.ports.allocate(tx, binding.id)
                db.bindings.update(tx, binding.id, connection=document)

    @take.register
    def _create_key(self, step: steps.CreateKey) -> None:
        # If an earlier attempt stored one, the driver returns that.
        passphrase = secrets.token_hex(KEY_BYTES).encode()
        key_ref = self._drivers.keys.store(
            self._chain.project_id, step.subject, passphrase
        )
        self._update(step, key_ref=key_ref)

    @take.register
    def _use_kept_key(self, step: steps.UseKeptKey) -> None:
        for key_ref in step.key_refs:
            if not (loss := self._loss(key_ref)):
                self._update(step, key_ref=key_ref)
                return
        reason = f'cannot adopt the volume: {loss}'
        advice = ' with the key restored, or with --key-file'
        self._refuse(steps.Refuse(step.subject, reason, advice))

    def _loss(self, key_ref: str) -> str | None:
        """Return the key store's words, if it is sure that a key is gone."""
        try:
            self._drivers.keys.fetch(self._chain.project_id, key_ref)
        except driver_errors.DriverError as error:
            if isinstance(error, driver_errors.NotFound):
                return str(error)
        return None

    @take.register
    def _record_format(self, step: steps.RecordFormat) -> None:
        self._update(step, format_state=step.state)

    @take.register
    def _refuse(self, step: steps.Refuse) -> None:
        self._update(
            step,
            format_state=model.FormatState.REFUSED,
            provisioning_status=model.ProvisioningStatus.ERROR,
            status_reason=f'{step.reason}. To try again, remove the volume '
            f'from the chain, then add it again{step.advice}',
        )

    @take.register
    def _disconnect(self, step: steps.Disconnect) -> None:
        self._update(step, connection=None)

    @take.register
    def _remove_binding(self, step: steps.RemoveBinding) -> None:
        binding = self._binding(step)
        project_id = binding.project_id
        # A key may have been stored by a step that died before recording it.
        key_ref = binding.key_ref or self._drivers.keys.find(
            project_id, binding.id
        )
        with self._ctx.database.read() as tx:
            kept = db.kept_keys.list(tx, project_id=project_id)
        spent = self._spent_keys(binding, key_ref, kept)
        for each in sorted(spent):
            self._drivers.keys.delete(project_id, each)
        if key_ref and key_ref not in spent and self._loss(key_ref):
            spent.add(key_ref)
        self._drivers.volume.disconnect(binding.volume_id, binding.id)
        with self._write() as tx:
            db.bindings.update(
                tx, binding.id, if_generation=binding.generation
            )
            db.bindings.delete(tx, binding.id)
            for record in kept:
                if record.key_ref in spent:
                    db.kept_keys.delete(tx, record.id)
            if key_ref and key_ref not in spent | {k.key_ref for k in kept}:
                db.kept_keys.add(
                    tx,
                    model.KeptKey(
                        project_id=project_id,
                        volume_id=binding.volume_id,
                        key_ref=key_ref,
                    ),
                )

    def _spent_keys(
        self,
        binding: model.Binding,
        key_ref: str | None,
        kept: Sequence[model.KeptKey],
    ) -> set[str]:
        """Return the keys that nothing needs once the binding has gone."""
        own = {key_ref} if key_ref else set()
        if binding.format_state.touched:
            return set()
        if binding.format_state is not model.FormatState.ERASED:
            return own - {record.key_ref for record in kept}
        if self._has_copies(binding):
            return set()
        own |= {k.key_ref for k in kept if k.volume_id == binding.volume_id}
        shared = {k.key_ref for k in kept if k.volume_id != binding.volume_id}
        return own - shared

    def _has_copies(self, binding: model.Binding) -> bool:
        volumes = self._drivers.volume
        return volumes.has_copies(binding.project_id, binding.volume_id)

    @take.register
    def _remove_splice(self, step: steps.RemoveSplice) -> None:
        with self._write() as tx:
            db.splices.delete(tx, step.subject)

    def _binding(self, step: steps.Step) -> model.Binding:
        bindings = self._world.recorded.bindings
        return next(each for each in bindings if each.id == step.subject)

    def _update(self, step: steps.Step, **changes: object) -> None:
        generation = self._binding(step).generation
        with self._write() as tx:
            db.bindings.update(
                tx, step.subject, if_generation=generation, **changes
            )

    # The end of a chain

    @take.register
    def _remove_gateways(self, step: steps.RemoveGateways) -> None:
        chain_id = self._chain.id
        # With no revision, the host has never been told of the chain.
        if self._chain.revision:
            with self._write() as tx:
                db.published.put(tx, chain_id, None)
            for report in self._ctx.gateways.sync(step.gateway_host):
                if report.chain_id == chain_id:
                    cause = report.error or 'they are still there'
                    raise errors.Unavailable(
                        f'cannot remove the gateways: {cause}'
                    )
        with self._write() as tx:
            db.chains.update(tx, chain_id, gateway_host=None)

    @take.register
    def _remove_box(self, step: steps.RemoveBox) -> None:
        self._drivers.compute.delete(step.box_id)
        if self._drivers.compute.find(step.box_id) is None:
            self._drivers.network.delete_port(self._chain.id, step.box_id)
            with self._write() as tx:
                db.middleboxes.delete(tx, step.box_id)

    @take.register
    def _remove_chain(self, step: steps.RemoveChain) -> None:
        self._drivers.network.delete_network(self._chain.id)
        with self._write() as tx:
            db.chains.delete(tx, self._chain.id)
