"""What the volume service may ask and tell."""

from storm.policies import base

ADMISSION = 'storm:volume:admission'
COPY = 'storm:volume:copy'
EXPORT = 'storm:volume:export'
RESCAN = 'storm:volume:rescan'
READ = 'storm:volume:read'
REFUSAL = 'storm:volume:refusal'

RULES = [
    base.rule(
        ADMISSION,
        base.SERVICE,
        'Ask how a volume may be used.',
        'GET /v1/volumes/{id}/admission',
    ),
    base.rule(
        COPY,
        f'{base.SERVICE} or rule:through_service',
        'Announce a clone, a restore or a revert.',
        'POST /v1/copies',
    ),
    base.rule(
        EXPORT,
        base.SERVICE,
        "Record a bound volume's real connection.",
        'PUT /v1/bindings/{id}/export',
    ),
    base.rule(
        RESCAN,
        base.SERVICE,
        'Say that a bound volume has grown.',
        'POST /v1/bindings/{id}/rescan',
    ),
    base.rule(
        READ,
        base.SERVICE,
        'Say that a backup or a snapshot is about to read a bound volume.',
        'POST /v1/bindings/{id}/reads',
    ),
    base.rule(
        REFUSAL,
        base.SERVICE,
        'Report an operation that was refused.',
        'POST /v1/bindings/{id}/refusals',
    ),
]
