"""Leaves the reason for a refusal where the volume's owner can find it.

Most of Cinder's work is done in the background, and its user messages have
fixed texts.
"""

import contextlib

from cinder import exception
from cinder import objects
from cinder.volume import volume_utils
from oslo_log import log
import oslo_messaging
from oslo_utils import timeutils

from storm.cinder import errors
from storm.cinder import link
from storm.cinder import protocol
from storm.cinder import records
from storm.client import errors as client_errors

LOG = log.getLogger(__name__)

_MAX_PROPERTY_LENGTH = 255


def report(
    storm: link.Link | None, volume_id: str, operation: str, error: Exception
) -> exception.InvalidVolume:
    """Record a refusal, and return it in a form that crosses Cinder's RPC."""
    LOG.warning('Refused to %s volume %s: %s', operation, volume_id, error)
    reason = errors.reason(error)
    with contextlib.suppress(exception.VolumeNotFound):
        _set_property(volume_id, f'{operation}: {reason}')
        claim = records.claim_on(volume_id)
        is_bound = claim and not records.membership(volume_id)
        if storm and claim and is_bound and not errors.is_outage(error):
            with contextlib.suppress(client_errors.ClientError):
                storm.api.bindings.report_refusal(
                    claim.binding_id, operation, reason
                )
    return exception.InvalidVolume(
        reason=f'StorM refused to {operation} it: {reason}'
    )


def fail_backup(
    storm: link.Link | None, backup: objects.Backup, error: Exception
) -> None:
    """Record the refusal of a backup that has read nothing, and end it."""
    refusal = report(storm, backup.volume_id, 'back up', error)
    volume = records.volume(backup.volume_id)
    volume.status = volume.previous_status
    volume.save()
    volume_utils.update_backup_error(backup, str(refusal))


def for_caller(refusal: Exception) -> Exception:
    """Wrap a refusal, so that the API's answer ends with no traceback."""
    expected = oslo_messaging.ExpectedException()
    expected.exc_info = (type(refusal), refusal, None)
    wrapped: Exception = expected
    return wrapped


def _set_property(volume_id: str, text: str) -> None:
    # Cinder's tables may take no character of four bytes.
    plain = text.encode('ascii', 'backslashreplace').decode()
    value = f'{timeutils.utcnow():%Y-%m-%dT%H:%M:%SZ} {plain}'
    records.set_property(
        volume_id, protocol.REFUSED, value[:_MAX_PROPERTY_LENGTH]
    )
