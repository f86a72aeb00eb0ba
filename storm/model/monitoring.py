"""What a chain's ``monitor`` is asked to do."""

import dataclasses
import datetime
import enum
from typing import Self

from storm.model import errors
from storm.model import globs
from storm.model import rules
from storm.model.service import Service

DEFAULT_EVERY = '1h'
DEFAULT_KEEP = 3
SHORTEST_EVERY = datetime.timedelta(seconds=10)

_UNITS = {'s': 'seconds', 'm': 'minutes', 'h': 'hours', 'd': 'days'}


class Response(enum.StrEnum):
    """What is done about ransomware. Each does what those before it do."""

    OFF = 'off'
    ALERT = 'alert'
    SNAPSHOT = 'snapshot'
    HOLD = 'hold'

    @property
    def snapshots(self) -> bool:
        """Whether a snapshot is taken when an incident opens."""
        return self in (Response.SNAPSHOT, Response.HOLD)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    #: One rule file: ``rules=``, then a line for each ``watch=`` and
    #: ``alert=``.
    rules: str
    ransomware: Response
    #: None if no snapshots are taken on a schedule.
    snapshot_every: datetime.timedelta | None
    snapshot_keep: int

    @classmethod
    def of(cls, service: Service) -> Self:
        """Read a service whose options have been admitted."""
        given = dict(service.options)
        response = Response(given.get('ransomware', Response.ALERT))
        every = given.get(
            'snapshot-every', DEFAULT_EVERY if response.snapshots else 'off'
        )
        lines = [given['rules']] if given.get('rules') else []
        for kind in 'watch', 'alert':
            lines += [_line(kind, glob) for glob in service.values(kind)]
        return cls(
            rules='\n'.join(lines),
            ransomware=response,
            snapshot_every=None if every == 'off' else _duration(every),
            snapshot_keep=int(given.get('snapshot-keep', DEFAULT_KEEP)),
        )


def check(service: Service) -> None:
    """Refuse what the pattern of no single option can."""
    for text in service.values('rules'):
        _check_rules(text)
    for kind in 'watch', 'alert':
        for glob in service.values(kind):
            try:
                globs.check(glob)
                rules.parse(_line(kind, glob).encode())
            except (globs.BadGlob, rules.BadRules) as error:
                cause = getattr(error, 'cause', error)
                place = service.place(kind, glob)
                raise _bad(f'{kind}={glob!r}: {cause}').at(*place) from None
    settings = Settings.of(service)
    try:
        rules.parse(settings.rules.encode())
    except rules.BadRules as error:
        raise _bad(
            f'the rule file that rules, watch and alert make: {error.cause}'
        ) from None
    if settings.snapshot_every is None:
        return
    if settings.snapshot_every < SHORTEST_EVERY:
        raise _bad(f'snapshot-every is at least {SHORTEST_EVERY.seconds}s').at(
            'options', 'snapshot-every'
        )
    if settings.ransomware is Response.OFF:
        raise _bad(
            'with ransomware=off nothing tells whether a snapshot is clean, '
            'so snapshot-every cannot be set'
        ).at('options', 'snapshot-every')


def for_relay(service: Service) -> Service:
    """Keep what a relay is started with. The rest changes while it runs."""
    response = Settings.of(service).ransomware
    if response is Response.SNAPSHOT:
        response = Response.ALERT
    return Service(service.name, (('ransomware', response),))


def _check_rules(text: str) -> None:
    try:
        rules.parse(text.encode())
    except rules.BadRules as error:
        hint = ''
        if len(text.split()) == 1:
            hint = '; the API takes the text of a rule file, not its name'
        raise _bad(f'rules: {error}{hint}').at('options', 'rules') from None


def _line(kind: str, glob: str) -> str:
    return f'{kind} {globs.quoted(glob)}'


def _duration(text: str) -> datetime.timedelta:
    return datetime.timedelta(**{_UNITS[text[-1]]: int(text[:-1])})


def _bad(cause: str) -> errors.InvalidService:
    return errors.InvalidService(f'monitor: {cause}')
