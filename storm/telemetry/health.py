"""A check-up, put as Nagios and its heirs expect it of a plugin."""

from collections.abc import Iterator
import enum
from typing import Any, NamedTuple

from oslo_config import cfg
import oslo_messaging as messaging

from storm.rpc import transport
from storm.telemetry import checkup


class State(enum.IntEnum):
    """The values are exit statuses."""

    OK = 0
    WARNING = 1
    CRITICAL = 2
    UNKNOWN = 3


class _Part(NamedTuple):
    name: str
    state: State
    words: str


def check(conf: cfg.ConfigOpts) -> int:
    """Print how StorM is doing, and return the exit status."""
    try:
        doctor = checkup.Checkup(
            conf,
            transport.from_config(conf),
            checkup.opener(conf),
            read=lambda tx: None,
        )
    except (cfg.Error, messaging.MessagingException) as error:
        state, text = State.UNKNOWN, f'STORM UNKNOWN: {error}'
    else:
        state, text = report(doctor.take())
    print(text)
    return int(state)


def report(findings: checkup.Findings[Any]) -> tuple[State, str]:
    """Give the worst state, and a summary above a line for each part."""
    parts = list(_parts(findings))
    worst = max(part.state for part in parts)
    ailing = ', '.join(part.name for part in parts if part.state)
    lines = [f'STORM {worst.name}: {ailing or "every part answers"}']
    lines += [f'{p.state.name:8} {p.name}: {p.words}' for p in parts]
    return worst, '\n'.join(lines)


def _parts(findings: checkup.Findings[Any]) -> Iterator[_Part]:
    yield _part('database', findings.database_fault)
    yield _part('conductor', findings.conductor_fault)
    for gateway in findings.gateways:
        name = f'gateway {gateway.host}'
        if failures := gateway.failures:
            first = failures[0]
            cause = ' '.join(str(first.error).split())
            words = (
                f'{len(failures)} of {len(gateway.reports)} chains failing; '
                f'{first.chain_id}: {cause}'
            )
            yield _Part(name, State.WARNING, words)
        else:
            yield _part(name, gateway.silence)


def _part(name: str, fault: str | None) -> _Part:
    state = State.CRITICAL if fault else State.OK
    return _Part(name, state, fault or 'answers')
