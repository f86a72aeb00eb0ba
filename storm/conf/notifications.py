"""The ``[notifications]`` section."""

from oslo_config import cfg

from storm import model

GROUP = cfg.OptGroup(
    'notifications',
    title='Notifications',
    help='Off until ``[oslo_messaging_notifications] driver`` is set.',
)

OPTS: list[cfg.Opt] = [
    cfg.StrOpt(
        'min_severity',
        default=model.Severity.WARNING.value,
        choices=[severity.value for severity in model.Severity],
        help='The least severity of an event that is notified. With ``info``, '
        'every access to a watched file is a message on the bus.',
    ),
]


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTS)]
