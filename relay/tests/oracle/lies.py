"""False accounts of a round, each of which a judge must reject."""

import dataclasses

from oracle import witness

_COMMIT = witness.Event('commit', (0, 0))


def omissions(events):
    """Leave out one event, or the end of one write."""
    for number, event in enumerate(events):
        before, after = events[:number], events[number + 1 :]
        if event.type != 'commit':
            yield f'no {event}', before + after
        if event.type == 'write' and event.length > 4096:
            short = dataclasses.replace(event, length=event.length - 4096)
            yield f'only {short}', [*before, short, *after]


def _variants(event, bystander):
    change = dataclasses.replace
    yield change(event, path=event.path + b'~')
    yield change(event, key=bystander.key, path=bystander.path)
    if event.type == 'write':
        yield change(event, length=event.length + (1 << 20))
    if event.type == 'attr':
        yield change(event, attributes=event.attributes | {'flags'})
    if event.target:
        yield change(event, target=event.target + b'~')


def distortions(events, bystander):
    """Get one thing about one event wrong."""
    for number, event in enumerate(events):
        for false in _variants(event, bystander) if event.path else ():
            yield f'{false}', [*events[:number], false, *events[number + 1 :]]


def inventions(events, bystander):
    """Add events, after which the names are what they were."""
    key, path = bystander.key, bystander.path
    event = witness.Event
    for added in (
        [event('read', key, path, length=4096)],
        [event('write', key, path, length=4096)],
        [event('truncate', key, path)],
        [event('attr', key, path, attributes=frozenset(['mode']))],
        [event('delete', key, path), event('create', key, path)],
        [event('create', (99, 1), b'/~'), event('delete', (99, 1), b'/~')],
        [event('rename', key, b'/~', path), event('rename', key, path, b'/~')],
    ):
        commits = [each for e in added for each in (e, _COMMIT)]
        yield f'also {added}', [*events, _COMMIT, *commits]
