"""Whether a monitor that watches everything passes on what its view says."""

import collections

from oracle import replay

ARGUMENTS = '--service', 'monitor,watch=/,ransomware=off,event-rate=1000000'

_CHANGES = 'create', 'delete', 'rename', 'truncate', 'attr'


def _path(event, field):
    if f'{field}_hex' in event:
        return bytes.fromhex(event[f'{field}_hex'])
    return event.get(field, '').encode()


def _change_differences(reported, witnessed):
    ours = (
        (e['type'], e['inode'], _path(e, 'path'), _path(e, 'old_path'))
        for e in reported
        if e['type'] in _CHANGES
    )
    tree = replay.Tree.of_new_file_system()
    for commit in replay.commits(witnessed):
        tree.apply(commit)
        for event in (e for e in commit if e.type in _CHANGES):
            our, path = next(ours, None), event.path
            if our and our[0] == event.type in ('truncate', 'attr'):
                path = our[2]  # Any name of the file will do.
                tree.find(event, path)
            if our != (event.type, event.key[0], path, event.old_path):
                yield f'the monitor says {our}, where the view says {event}'
    for our in ours:
        yield f'only the monitor says {our}'


def differences(reported, witnessed):
    """Hold a relay's events against those of a witness to the same commits."""
    yield from _change_differences(reported, witnessed)

    gaps = [e['message'].encode() for e in reported if e['type'] == 'gap']
    if gaps != [e.path for e in witnessed if e.type == 'gap']:
        yield f'the monitor has other gaps than the view: {gaps}'

    # Accesses are merged, so only their sums can be compared.
    surplus = collections.Counter()
    for event in reported:
        if event['type'] in ('read', 'write'):
            surplus[event['type'], event['inode']] += event['bytes']
    for event in witnessed:
        if event.length and event.path:
            kind = 'read' if event.type == 'read' else 'write'
            surplus[kind, event.key[0]] -= event.length
    for (kind, inode), count in surplus.items():
        if count:
            yield f'the monitor is {count} bytes off in {kind}s of {inode}'
