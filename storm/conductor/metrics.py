"""What this process counts of its own work."""

import prometheus_client

REGISTRY = prometheus_client.CollectorRegistry()

STEPS = prometheus_client.Counter(
    'storm_conductor_steps',
    'Steps taken, by whether they were done, had to wait, or failed.',
    ['step', 'outcome'],
    registry=REGISTRY,
)
STEP_SECONDS = prometheus_client.Summary(
    'storm_conductor_step_seconds',
    'The time that steps took.',
    ['step'],
    registry=REGISTRY,
)
PASSES = prometheus_client.Counter(
    'storm_conductor_passes',
    'Looks at a chain.',
    registry=REGISTRY,
)
BROKEN_PASSES = prometheus_client.Counter(
    'storm_conductor_broken_passes',
    'Looks at a chain that an unexpected error or the database cut short.',
    registry=REGISTRY,
)
AUTHORITY_EXPIRY = prometheus_client.Gauge(
    'storm_authority_expiry_timestamp_seconds',
    'When the authority that certifies middle-boxes expires.',
    registry=REGISTRY,
)
