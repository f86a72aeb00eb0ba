"""One of the volumes of a replicated or dispersed volume."""

from storm import model
from storm.api.schemas import common
from storm.api.schemas import parts
from storm.api.schemas.parts import field

MEMBER = parts.named(
    'Member',
    parts.record(
        id=common.RECORD['id'],
        role=field(
            parts.one_of(r for r in model.Role if r is not model.Role.LOG),
            'What it is for. Only a dispersed volume has a `member`.',
        ),
        volume_id=field(parts.STRING, 'Its volume, once made.', null=True),
        volume_name=field(parts.STRING, "That volume's name."),
        backend=field(
            parts.STRING,
            'A label that members on one back end share.',
            null=True,
        ),
        stage=field(
            parts.one_of(model.Stage),
            'What StorM wants of it. One that is `leaving` is to be deleted. '
            'One that is `aside` is left as it is, and not used.',
        ),
        state=field(
            parts.one_of(model.MemberState),
            'What the relay says of it. A witness that votes is in sync.',
        ),
        status_reason=common.STATUS_REASON,
        partial=field(parts.FLAG, 'It holds only some files.'),
        bytes_left=field(parts.INTEGER, 'Of the rebuild under way.'),
        bytes_total=field(parts.INTEGER, 'The whole of that rebuild.'),
        lost=field(
            parts.FLAG,
            'The volume service says that it is gone or beyond use.',
        ),
        differs=field(
            parts.STRING, 'What a verification holds against it.', null=True
        ),
        rebuild_ordered=field(
            parts.FLAG, 'No relay has yet answered an order to rebuild it.'
        ),
        replace_ordered=field(parts.FLAG, 'It is to be replaced.'),
        synced_at=field(
            parts.TIME,
            'When it last came into sync. Null during a rebuild.',
            null=True,
        ),
        failed_at=field(
            parts.TIME, 'When it first failed since then.', null=True
        ),
    ),
)
