"""Stores an incident, its evidence and its files, as a box tells them."""

from collections.abc import Mapping
from typing import Any

from storm import db
from storm import model
from storm.conductor import steps
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take
from storm.model import file_names
from storm.model.incident import box_time


@take.register
def _record_incident(step: steps.RecordIncident, job: Job) -> None:
    binding, status = job.binding(step.binding_id), step.status
    started = box_time(status.started_ms)
    with job.write() as tx:
        incident = db.incidents.find(
            tx, id=step.subject, binding_id=binding.id
        )
        if incident is None:
            incident = model.Incident(
                id=step.subject,
                project_id=binding.project_id,
                chain_id=binding.chain_id,
                binding_id=binding.id,
                volume_id=binding.volume_id,
                volume_name=binding.volume_name,
                # If nobody knows when it began, no snapshot is clean.
                started_at=model.now() if started else binding.created_at,
            )
            db.incidents.open(tx, incident)
        started = min(started or incident.started_at, incident.started_at)
        db.incidents.update(
            tx,
            incident.id,
            held=status.held,
            started_at=started,
            damaged=max(status.damaged, incident.damaged),
        )
        for each in db.snapshots.list(
            tx, binding_id=binding.id, tainted=False
        ):
            if not each.precedes(started):
                db.snapshots.update(tx, each.id, tainted=True)


@take.register
def _end_hold(step: steps.EndHold, job: Job) -> None:
    with job.write() as tx:
        db.incidents.update(tx, step.subject, held=False)


@take.register
def _fetch_files(step: steps.FetchFiles, job: Job) -> None:
    endpoint = job.endpoint(step.box_id)
    page = job.ctx.boxes.incident(endpoint, step.binding_id, step.offset)
    if page.id != step.subject:
        job.seen.note_status(step.box_id, None)
        return
    files = [_file(each) for each in page.files]
    with job.write() as tx:
        listed = db.incidents.add_files(tx, page.id, files)
        incident = db.incidents.get(tx, page.id)
        evidence = incident.evidence
        # A relay that has taken over knows only what has happened since.
        if evidence is None or page.damaged >= incident.damaged:
            evidence = {'signals': [_storable(e) for e in page.evidence]}
        db.incidents.update(
            tx,
            page.id,
            evidence=evidence,
            damaged=max(incident.damaged, page.damaged, listed),
            source=step.source,
            fetched=step.offset + len(files),
        )


def _file(fields: Mapping[str, Any]) -> model.DamagedFile:
    details = _storable(fields)
    path = file_names.exact(details, 'path') or b''
    for name in 'path', 'path_hex':
        details.pop(name, None)
    details['held'] = bool(details['held'])
    return model.DamagedFile(path=path, details=details)


def _storable(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Replace lone surrogates, which JSON can carry and a database cannot."""
    return {
        name: value.encode(errors='replace').decode()
        if isinstance(value, str)
        else value
        for name, value in fields.items()
    }
