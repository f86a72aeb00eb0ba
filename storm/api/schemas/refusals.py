"""The body of a refusal, and what each code means."""

from storm.api import faults
from storm.api.schemas import parts
from storm.api.schemas.parts import field
from storm.model import errors

MEANINGS: dict[type[errors.StormError], str] = {
    errors.Invalid: 'A malformed request, or one that can never work.',
    errors.InvalidService: 'A bad service or option.',
    errors.InvalidOrder: 'Services in an unsound order.',
    errors.Unsupported: 'Not in this release, or this microversion.',
    errors.DestinationRefused: 'The operator does not allow the URL.',
    faults.Unauthorized: 'No valid token.',
    errors.Forbidden: 'Policy or the operator refuses.',
    errors.NotFound: 'No such resource, volume or URL.',
    errors.VolumeNotBound: 'The volume is in no chain.',
    faults.MethodNotAllowed: 'See the `Allow` header.',
    faults.UnknownVersion: 'No such microversion.',
    errors.BeingDeleted: 'Too late to use or change it.',
    errors.DispositionRequired: 'Say `keep` or `destroy`.',
    errors.KeyMissing: '`keep` finds no key to keep.',
    errors.DataUnreadable: 'The services do not fit the data.',
    errors.ChainInUse: 'The chain has bindings, or is the default.',
    errors.Conflict: 'Any other conflict.',
    errors.Duplicate: 'The name or host is taken.',
    errors.NoCleanSnapshot: 'Nothing clean to restore.',
    errors.KeyNeeded: 'Data may still need the key.',
    errors.LimitReached: 'A quota or a fixed limit.',
    errors.NotReady: 'Not `ACTIVE`, or busy.',
    errors.TypeInUse: 'A chain has the type.',
    errors.SnapshotNeeded: 'An incident may need the snapshot.',
    errors.StaleGeneration: 'Someone changed it first.',
    errors.VolumeAttached: 'Detach the volume first.',
    errors.VolumeBound: 'The volume is already in a chain.',
    errors.HasClones: "The volume's store holds the data of clones.",
    errors.Converting: 'An import or export has the volume.',
    errors.VolumeStale: 'The volume may hold old data.',
    faults.TooLarge: 'The body is over the limit.',
    faults.NotJSON: 'The body is not JSON.',
    errors.StormError: "Find `request_id` in the server's log.",
    errors.Unavailable: 'The database, a driver or a box is away or failing. '
    'Try again later.',
}

_ERROR = parts.form(
    'status',
    'code',
    'title',
    'detail',
    'request_id',
    status=field(parts.INTEGER, 'The HTTP status.'),
    code=field(parts.STRING, 'Names the refusal. It is permanent: act on it.'),
    title=field(parts.STRING, "The status's phrase."),
    detail=field(parts.STRING, 'The cause, for people. It may be reworded.'),
    request_id=field(parts.STRING, "Finds the request in the server's log."),
    pointer=field(
        {'type': 'string', 'format': 'json-pointer'},
        'If the refusal is about one place in the body, a JSON pointer to '
        'it, such as `/chain/services/1/options/discard`. It may point to '
        'where something is missing, or to a field that a `PATCH` keeps.',
        '1.5',
    ),
)
BODY = parts.named(
    'Errors',
    parts.record(
        errors=field(
            {**parts.list_of(_ERROR), 'minItems': 1},
            'The first fault that was found.',
        )
    ),
)
