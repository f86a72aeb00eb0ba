"""Records the boxes that join a chain's line, and those that leave it."""

from storm import db
from storm import model
from storm.conductor import context
from storm.conductor import steps
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.conductor.wanted import lineup


@take.register
def _add_box(step: steps.AddBox, job: Job) -> None:
    spare = model.Middlebox(
        project_id=job.chain.project_id,
        chain_id=job.chain.id,
        position=step.position,
        image=step.share.image,
        services=step.share.services,
        standby=True,
    )
    with job.write() as tx:
        # A type that the chain has stopped naming may be gone.
        context.update(tx, job.chain)
        db.middleboxes.add(tx, spare)


@take.register
def _switch(step: steps.Switch, job: Job) -> None:
    with job.write() as tx:
        context.update(tx, job.chain, outgoing_services=None)
        for position, place in enumerate(lineup.places(job.world)):
            assert place.node
            db.middleboxes.update(
                tx,
                place.node.id,
                position=position,
                services=place.share.services,
                standby=False,
            )
        for node in job.world.line:
            if not lineup.place_of(job.world, node):
                _retire(tx, node.id)


@take.register
def _retire_box(step: steps.RetireBox, job: Job) -> None:
    with job.write() as tx:
        _retire(tx, step.subject)


def _retire(tx: db.Transaction, box_id: str) -> None:
    db.middleboxes.bump(
        tx,
        box_id,
        standby=True,
        deleting=True,
        provisioning_status=model.ProvisioningStatus.DELETING,
        status_reason=None,
    )
