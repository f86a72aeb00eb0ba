"""Sees that a volume's header holds still while a copy of it is made.

Once Cinder shows the copy as under way, StorM begins no rotation or erasure.
This waits out a rotation that began before.
"""

import contextlib

from cinder import objects

from storm.cinder import errors
from storm.cinder import link
from storm.cinder import patience
from storm.client import errors as client_errors


def prepare(
    storm: link.Link, volume: objects.Volume, limit: patience.Patience
) -> None:
    """Refuse only a volume that is half converted.

    A backup is the way out when StorM is gone or stuck, so it goes ahead.
    """
    with contextlib.suppress(client_errors.ClientError, errors.Busy):
        if binding := storm.admission(volume)['binding']:
            with contextlib.suppress(client_errors.TooOld):
                storm.api.bindings.announce_read(binding['id'])
        while True:
            admission = storm.admission(volume)
            if admission['converting']:
                raise errors.Refusal(errors.CONVERTING)
            if not (admission['binding'] or {}).get('rotation'):
                return
            limit.wait("the volume's key is being rotated")
