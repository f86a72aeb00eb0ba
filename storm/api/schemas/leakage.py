"""What the captured members of a dispersed volume would reveal."""

from storm.api.schemas import dispersal
from storm.api.schemas import operation
from storm.api.schemas import parts
from storm.api.schemas.operation import Operation
from storm.api.schemas.parts import field
from storm.model import errors
from storm.rpc import box

_SHARE = {**parts.REAL, 'maximum': 1}

_ROW = parts.named(
    'Leak',
    parts.record(
        captured=field(parts.INTEGER, 'How many members are taken.'),
        blocks=field(_SHARE, 'The blocks that they reveal.'),
        worst_blocks=field(_SHARE, 'Likewise, if they are the fullest.'),
        files=field(
            _SHARE,
            'The files that they reveal whole, by where those lie. Null '
            'unless the basis is `placement`.',
            null=True,
        ),
        bytes=field(_SHARE, "Those files' share of the bytes.", null=True),
        model_files=field(
            _SHARE,
            "As `files`, by HVSTO's model, which assumes no parity. Null if "
            'the basis is `blocks`.',
            null=True,
        ),
        model_bytes=field(_SHARE, 'As `bytes`, by the model.', null=True),
    ),
)
_RESULT = parts.record(
    measured_at=field(parts.TIME, 'When it ended.'),
    basis=field(
        parts.one_of(box.Basis),
        'What was learnt: where the files lie, only their `sizes`, or only '
        'of `blocks`.',
    ),
    encrypted=field(
        parts.FLAG,
        'If so, members reveal no content, and the figures are for a thief '
        'who has the key too.',
    ),
    coverage=field(
        parts.one_of(box.Coverage), 'How much could be read as files.'
    ),
    coverage_reason=field(parts.STRING, 'Why not all.', null=True),
    members=field(parts.INTEGER, 'How many there are.'),
    parity=field(
        parts.INTEGER, 'Unless it is 0, the figures are a lower bound.'
    ),
    block_size=field(parts.INTEGER, 'In bytes.'),
    files=field(parts.INTEGER, 'The regular files that were counted.'),
    bytes=field(parts.INTEGER, 'The sum of their sizes.'),
    files_left_out=field(parts.INTEGER, 'Those with no block of their own.'),
    rows=field(
        parts.list_of(_ROW),
        'One for each number of members, from 1. A share is from 0 to 1, to '
        'nine places, and is the mean over every choice of so many members.',
    ),
)
_LEAKAGE = parts.named(
    'Leakage',
    parts.record(
        id=field(parts.UUID, 'Send it again while the state is `running`.'),
        binding_id=field(parts.UUID, 'Whose volume is measured.'),
        state=field(
            parts.one_of(['running', 'done', 'failed']), 'How far it is.'
        ),
        status_reason=field(parts.STRING, 'Why it failed.', null=True),
        result=field(_RESULT, 'Null unless it is `done`.', null=True),
    ),
)

MEASURE = Operation(
    dispersal.GROUP,
    'measureLeakage',
    'Measure what captured members would reveal',
    'Starts a measurement, or joins the one under way, and answers at once. '
    "It reads the file systems' metadata, and no file's content. Only the "
    'box keeps it, until the next, so the answer is `503` if that box or '
    'every conductor is away, or if the API process is already asking for '
    'this project, or for four in all.',
    body=parts.body(
        'leakage',
        id=field(
            parts.UUID,
            'That of an earlier answer, to ask how it stands. One that the '
            'box does not know starts a measurement.',
        ),
    ),
    answers=operation.ok(leakage=_LEAKAGE),
    refusals=(errors.NotReady,),
)
