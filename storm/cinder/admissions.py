"""What StorM says of a volume, less a binding that never had it.

A bind that loses its race with an attach is refused, and stays in ERROR. It
has done nothing to the volume, whose server must still be able to move.
"""

import contextlib

from cinder import objects

from storm import client
from storm.cinder import errors
from storm.cinder import link
from storm.cinder import patience
from storm.cinder import records
from storm.cinder import refusals
from storm.client import errors as client_errors


def ask(storm: link.Link, volume: objects.Volume) -> client.Document:
    """Give the admission, and have such a binding removed."""
    admission = storm.admission(volume)
    binding = admission['binding']
    if not (binding and _never_held(binding, admission)):
        return admission
    if not binding['deleting']:
        # The reason would otherwise go with the binding.
        refusal = errors.Refusal(errors.ATTACHED)
        refusals.report(None, volume.id, 'bind', refusal)
        with contextlib.suppress(client_errors.NotFound):
            storm.api.bindings.delete(binding['id'])
    return {**admission, 'binding': None}


def await_removal(
    storm: link.Link, volume: objects.Volume, limit: patience.Patience
) -> None:
    """Return once such a binding is not in the way of a new one."""
    while True:
        admission = storm.admission(volume)
        binding = admission['binding']
        if not (binding and _never_held(binding, admission)):
            return
        limit.wait('a refused binding is still being removed')


def _never_held(binding: client.Document, admission: client.Document) -> bool:
    if binding['format_state'] != 'refused' or binding['reopening']:
        return False
    if admission['connected'] or records.claim_on(binding['volume_id']):
        return False
    reason = binding['status_reason'] or ''
    return bool(binding['deleting']) or reason.startswith(errors.ATTACHED)
