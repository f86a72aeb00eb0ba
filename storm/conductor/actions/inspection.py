"""Stores what a plugin has declared, or why it has not."""

from storm import db
from storm import model
from storm.conductor import steps
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.model import ProvisioningStatus
from storm.model import errors


@take.register
def _end_inspection(step: steps.EndInspection, job: Job) -> None:
    plugin, status = job.world.recorded.plugin, job.world.line[0].status
    assert plugin
    declaration, error = None, step.error
    if not error:
        answer = status.description(plugin.path) if status else None
        assert answer
        try:
            declaration = model.Declaration.from_dict(answer.declaration)
        except errors.InvalidService as invalid:
            error = str(invalid)
    result = ProvisioningStatus.ERROR if error else ProvisioningStatus.ACTIVE
    with job.write() as tx:
        # This fails if the tenant has deleted the plugin meanwhile.
        db.chains.bump(
            tx,
            job.chain.id,
            if_generation=job.chain.generation,
            deleting=True,
            provisioning_status=ProvisioningStatus.DELETING,
        )
        db.plugins.update(
            tx,
            plugin.id,
            declaration=declaration,
            provisioning_status=result,
            status_reason=error,
        )
