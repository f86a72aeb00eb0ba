"""Makes and removes a chain's network and its boxes."""

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor import steps
from storm.conductor import sweeper
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import lineup
from storm.drivers import compute
from storm.model import errors
from storm.rpc import box


@take.register
def _place(step: steps.Place, job: Job) -> None:
    chain = job.chain
    with job.write() as tx:
        host = min(
            job.ctx.conf.conductor.gateway_hosts,
            key=lambda host: db.chains.count(tx, gateway_host=host),
        )
        context.update(tx, chain, gateway_host=host)
        shares = lineup.layout(job.world, chain.running_services)
        for position, share in enumerate(shares):
            middlebox = model.Middlebox(
                project_id=chain.project_id,
                chain_id=chain.id,
                position=position,
                image=share.image,
                services=share.services,
            )
            db.middleboxes.add(tx, middlebox)


@take.register
def _create_network(step: steps.CreateNetwork, job: Job) -> None:
    job.seen.forget_platform(*(node.id for node in job.world.nodes))
    job.drivers.network.create_network(
        job.chain.id, job.chain.project_id, step.gateway_host
    )


@take.register
def _create_port(step: steps.CreatePort, job: Job) -> None:
    job.seen.forget_platform(step.subject)
    job.drivers.network.create_port(job.chain.id, step.subject)


@take.register
def _boot_box(step: steps.BootBox, job: Job) -> None:
    job.seen.forget_platform(step.subject)
    # A lost box may have left processes or files behind.
    job.drivers.compute.delete(step.subject)
    boot_data = box.BootData(
        box_id=step.subject,
        authority=job.ctx.authority.certificate,
        identity=job.ctx.authority.issue_box(step.subject),
    )
    job.drivers.compute.create(
        compute.BoxSpec(
            box_id=step.subject,
            chain_id=job.chain.id,
            project_id=job.chain.project_id,
            port=step.port,
            boot_data=boot_data.to_bytes(),
            image=job.world.node(step.subject).record.image,
        )
    )
    # The switch has a new interface, and must be told again what it is.
    job.seen.note_reports([])


@take.register
def _start_box(step: steps.StartBox, job: Job) -> None:
    job.seen.forget_platform(step.subject)
    job.drivers.compute.start(step.subject)


@take.register
def _discard_box(step: steps.DiscardBox, job: Job) -> None:
    job.seen.forget_platform(step.subject)
    job.drivers.compute.delete(step.subject)


@take.register
def _record_box(step: steps.RecordBox, job: Job) -> None:
    with job.write() as tx:
        db.middleboxes.update(
            tx, step.subject, compute_id=step.compute_id, address=step.address
        )


@take.register
def _remove_gateways(step: steps.RemoveGateways, job: Job) -> None:
    chain_id = job.chain.id
    # With no revision, the host has never been told of the chain.
    if job.chain.revision:
        with job.write() as tx:
            db.published.put(tx, chain_id, None)
        for report in job.ctx.gateways.sync(step.gateway_host):
            if report.chain_id == chain_id:
                cause = report.error or 'they are still there'
                raise errors.Unavailable(
                    f'cannot remove the gateways: {cause}'
                )
    with job.write() as tx:
        db.chains.update(tx, chain_id, gateway_host=None)


@take.register
def _remove_box(step: steps.RemoveBox, job: Job) -> None:
    job.drivers.compute.delete(step.subject)
    if job.drivers.compute.find(step.subject) is None:
        job.drivers.network.delete_port(job.chain.id, step.subject)
        with job.write() as tx:
            sweeper.mark(tx, db.middleboxes.get(tx, step.subject))
            db.middleboxes.delete(tx, step.subject)


@take.register
def _remove_chain(step: steps.RemoveChain, job: Job) -> None:
    job.drivers.network.delete_network(job.chain.id)
    with job.write() as tx:
        sweeper.mark(tx, job.chain)
        db.events.forget(tx, job.chain)
        db.chains.delete(tx, job.chain.id)
