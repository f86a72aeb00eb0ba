"""A dispersed volume on a 1 Gbit/s link, beside a plain one.

All members are behind the one link that the direct path has to the storage.
"""

from collections.abc import Iterator, Sequence
import contextlib
import functools
import itertools

from benchmarks import measure
from benchmarks import paths
import harness
from harness import network

MIB = harness.MIB
#: Random loads use so much of a volume, and sequential ones as much again.
SPAN = 128 * MIB

_MEMBERS = 6
_ports = itertools.count(3270)


def serve(
    bed: paths.Testbed, members: Sequence[harness.Target], *options: str
) -> harness.Relay:
    """Format a store, and start its relay in the middle."""
    others = (f'member={bed.backend(member)}' for member in members[1:])
    service = ','.join(['--service=disperse', *options, *others])
    with bed.middle.entered():
        harness.run_relay('--format', service, bed.backend(members[0]))
    relay = bed.relay(members[0], next(_ports), service)
    return bed.stack.enter_context(relay)


def command(relay: harness.Relay, line: str) -> dict[str, object]:
    action, _, argument = line.partition(' ')
    reply = relay.control(
        'service', service='disperse', action=action, argument=argument
    )
    if not reply['ok']:
        raise harness.CommandFailed(f'{line}: {reply["error"]}')
    return reply


def write(url: str, ranges: Sequence[tuple[int, int]], kind: str) -> None:
    """Write to each offset and length: not zeroes, which no store keeps."""
    words = (f'-cwrite -q -P 90 {start} {length}' for start, length in ranges)
    harness.run('qemu-io', '-f', kind, '-t', 'unsafe', *words, url)


def whole(size: int) -> list[tuple[int, int]]:
    return [(offset, MIB) for offset in range(0, size, MIB)]


def _dispersed(bed: paths.Testbed, parity: int) -> measure.Path:
    members = [
        bed.tgtd.add_target(f'parity{parity}-{number}', SPAN)
        for number in range(_MEMBERS)
    ]
    for member in members:
        paths.fill(member.path)
    relay = serve(bed, members, f'parity={parity}', f'size={2 * SPAN}')
    write(relay.url, whole(2 * SPAN), 'raw')
    return bed.path(relay.url, relay.process)


def _shape(bed: paths.Testbed, links: str) -> None:
    """Limit the storage's link, and after "2x" the initiator's as well."""
    rate = links.removeprefix('2x')
    front = rate if rate != links else None
    for namespace, limits in (
        (bed.initiator, {'direct': rate, 'front': front}),
        (bed.middle, {'front': front, 'back': rate}),
        (bed.storage, {'direct': rate, 'back': rate}),
    ):
        with namespace.entered():
            for device, limit in limits.items():
                network.shape(device, limit)


@contextlib.contextmanager
def build() -> Iterator[measure.Bed]:
    with contextlib.ExitStack() as stack:
        bed = paths.Testbed(stack, {})
        stack.enter_context(bed.initiator.entered())
        bare = stack.enter_context(bed.relay(bed.add_volume('bare'), 3262))
        built = {
            'direct': paths.BUILDERS['direct'](bed),
            'bare': bed.path(bare.url, bare.process),
            'disperse': _dispersed(bed, parity=0),
            'parity2': _dispersed(bed, parity=2),
        }
        yield measure.Bed(built, SPAN, functools.partial(_shape, bed))
