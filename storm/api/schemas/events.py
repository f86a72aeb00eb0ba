"""Events."""

from storm import model
from storm.api.schemas import common
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field

GROUP = operation.Group(
    'Events',
    'What services report. Events outlive their binding, within the bounds '
    'that `[conductor]` sets.',
)

_SEVERITY = parts.one_of(model.Severity)
#: Those that a webhook can have too.
FILTERS = {
    'chain_id': common.BY_CHAIN,
    'binding_id': common.BY_BINDING,
    'volume_id': common.BY_VOLUME,
    'service': field(parts.NAME, 'Only those of this service.'),
    'type': field(parts.NAME, 'Only those of this type.'),
    'severity': field(_SEVERITY, 'Only those of exactly this severity.'),
    'types': field(
        parts.text(
            'types, with commas between', r'[!-+\x2d-~]+(,[!-+\x2d-~]+)*'
        ),
        'Only those of any of these types.',
        '1.3',
    ),
    'min_severity': field(
        _SEVERITY, 'Only those of this severity, or a worse one.', '1.3'
    ),
    'path': field(
        parts.text(
            'an absolute path of at most 4096 characters', r'/[\s\S]*', 4096
        ),
        'Only those of a file, or of a directory and all beneath it. No '
        'character is a wildcard. A rename matches by either name.',
        '1.3',
    ),
    'path_hex': field(
        parts.text(
            'an absolute path of at most 4096 bytes, in hexadecimal',
            '2[fF]([0-9a-fA-F]{2})*',
            8192,
        ),
        'Like `path`, for a name that is not UTF-8.',
        '1.3',
    ),
    'rule': field(parts.VALUE, 'Only the alerts of this rule.', '1.3'),
}

EVENT = parts.named(
    'Event',
    parts.record(
        **common.RECORD,
        chain_id=field(parts.UUID, 'Its chain.'),
        binding_id=field(parts.UUID, 'Its binding, which may be gone.'),
        volume_id=field(parts.STRING, 'Its volume.'),
        middlebox_id=field(
            parts.UUID, 'The box that reported it, if any.', '1.2', null=True
        ),
        epoch=field(
            parts.INTEGER, 'One run of a relay, or 0 if it comes from none.'
        ),
        sequence=field(parts.INTEGER, 'Its place in that run.'),
        time=field(parts.TIME, "When it happened, by the box's clock."),
        service=field(parts.STRING, 'What reported it.'),
        type=field(parts.STRING, 'What happened.'),
        severity=field(_SEVERITY, 'How much it matters.'),
        details=field(
            {'type': 'object'},
            'What else its service says. **The guest chooses file names**, '
            'so escape them before you show them.',
        ),
    ),
)
_FOLLOW = parts.record(
    marker=field(
        parts.STRING, 'After the last page, ask with it for newer events.'
    ),
    overtaken=field(
        parts.FLAG,
        "Whether any event after the request's marker has been dropped.",
    ),
)

LIST = Operation(
    GROUP,
    'listEvents',
    'List events',
    'They come in the order in which they were stored.',
    query=common.listing(
        **FILTERS,
        since=field(parts.MOMENT, 'Only those from this `time`.', '1.3'),
        until=field(parts.MOMENT, 'Only those before this `time`.', '1.3'),
        search=field(
            parts.text('at most 255 characters'),
            'Only those with this text in their `service` or `type`, or in '
            'the `path`, `old_path`, `rule` or `message` of their details. '
            'The case of ASCII letters does not matter, and no character is '
            'a wildcard.',
            '1.5',
        ),
    ),
    answers={
        200: parts.form(
            'events',
            'links',
            events=parts.list_of(EVENT),
            links=common.NEXT,
            follow=field(_FOLLOW, 'Absent with `all_projects`.', '1.3'),
        )
    },
)
SHOW = Operation(
    GROUP, 'showEvent', 'Show an event', answers=operation.ok(event=EVENT)
)
