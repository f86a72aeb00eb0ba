"""The ``[conductor]`` section."""

import socket

from oslo_config import cfg

GROUP = cfg.OptGroup('conductor', title='The conductor')

OPTS: list[cfg.Opt] = [
    cfg.StrOpt(
        'name',
        default=socket.gethostname(),
        sample_default='<host name>',
        help='A name that no other conductor has, and that stays the same '
        'over restarts. A conductor takes back the leases held in its name '
        'as it starts, instead of waiting for them to expire.',
    ),
    cfg.ListOpt(
        'gateway_hosts',
        default=[socket.gethostname()],
        sample_default='<host name>',
        help='The hosts whose steering agents may be given new chains.',
    ),
    cfg.StrOpt(
        'pki_dir',
        default='/var/lib/storm/pki',
        help='The directory of the authority that certifies middle-boxes. '
        'It is made on first use. All conductors need the same contents.',
    ),
    cfg.IntOpt(
        'certificate_days',
        default=30,
        min=1,
        help='Days for which the certificates of middle-boxes and conductors '
        'last. They are renewed after two thirds of that time.',
    ),
    cfg.IntOpt(
        'workers',
        default=16,
        min=1,
        help='How many chains are worked on at once.',
    ),
    cfg.FloatOpt(
        'check_interval',
        default=5.0,
        min=0.1,
        help='Seconds between checks of a chain that needs nothing.',
    ),
    cfg.FloatOpt(
        'platform_interval',
        default=300.0,
        min=0.1,
        help='Seconds between questions to the compute and network services '
        'about a chain whose middle-box answers.',
    ),
    cfg.FloatOpt(
        'max_retry_interval',
        default=30.0,
        min=0.1,
        help='The longest pause, in seconds, before a failed step is tried '
        'again.',
    ),
    cfg.IntOpt(
        'max_boot_interval',
        default=900,
        min=1,
        help='The longest time, in seconds, from one boot of a middle-box '
        'that keeps failing to the next.',
    ),
    cfg.IntOpt(
        'lease_time',
        default=30,
        min=1,
        help='Seconds after which the chains of a conductor that has died '
        'pass to the others.',
    ),
    cfg.IntOpt(
        'boot_timeout',
        default=300,
        min=1,
        help='Seconds that a middle-box may take to boot, or to carry out a '
        'change, before the resource that waits for it shows an error.',
    ),
    cfg.IntOpt(
        'failure_timeout',
        default=20,
        min=0,
        help='Seconds for which a step may keep failing before its resource '
        'shows an error. The step is still tried again after that.',
    ),
    cfg.IntOpt(
        'replace_after',
        default=600,
        min=1,
        help='Seconds for which a copy or a witness may stay failed before '
        'another is made in its place. One whose volume is gone is replaced '
        'at once.',
    ),
    cfg.IntOpt(
        'max_events',
        default=10_000,
        min=1,
        help='How many events of each kind are kept for each binding: reads, '
        'changes of files, alerts, warnings and errors, critical events, and '
        'the rest. The oldest of a kind go first.',
    ),
    cfg.IntOpt(
        'event_days',
        default=30,
        min=1,
        help='Days for which an event is kept.',
    ),
]


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTS)]
