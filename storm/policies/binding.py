"""Who may do what with bindings."""

from storm.policies import base

LIST = 'storm:binding:list'
SHOW = 'storm:binding:show'
STATISTICS = 'storm:binding:statistics'
INSIGHT = 'storm:binding:insight'
LEAKAGE = 'storm:binding:leakage'
CREATE = 'storm:binding:create'
DELETE = 'storm:binding:delete'
ROTATE = 'storm:binding:rotate'
RECOVERY_KIT = 'storm:binding:recovery_kit'

RULES = [
    base.rule(
        LIST, base.READER_OR_SERVICE, 'List bindings.', 'GET /v1/bindings'
    ),
    base.rule(
        SHOW,
        base.READER_OR_SERVICE,
        'Show a binding.',
        'GET /v1/bindings/{id}',
    ),
    base.rule(
        STATISTICS,
        base.READER,
        "Show a volume's IOPS, throughput and latency.",
        'GET /v1/bindings/{id}/statistics',
    ),
    base.rule(
        INSIGHT,
        base.READER,
        "Show a volume's I/O by class, its cache and its data's lifetimes.",
        'GET /v1/bindings/{id}/insight',
    ),
    base.rule(
        LEAKAGE,
        base.MEMBER,
        "Measure what a volume's captured members would reveal.",
        'POST /v1/bindings/{id}/leakage',
    ),
    base.rule(
        CREATE,
        base.MEMBER_OR_SERVICE,
        'Add a volume to a chain.',
        'POST /v1/bindings',
    ),
    base.rule(
        DELETE,
        base.MEMBER_OR_SERVICE,
        'Remove a volume from its chain.',
        'DELETE /v1/bindings/{id}',
    ),
    base.rule(
        ROTATE,
        base.MEMBER,
        "Change a volume's passphrase.",
        'POST /v1/bindings/{id}/rotate',
    ),
    base.rule(
        RECOVERY_KIT,
        base.MEMBER,
        "Get a volume's key references and header backup.",
        'GET /v1/bindings/{id}/recovery-kit',
    ),
]
