"""Talking to a monitor about incidents."""

import os

import harness


def ask(relay, action, argument=''):
    return relay.control(
        'service', service='monitor', action=action, argument=str(argument)
    )


def order(relay, action, argument=''):
    reply = ask(relay, action, argument)
    assert reply['ok'], reply
    return reply


def status(relay):
    [monitor] = relay.control('status')['services']
    return monitor


def wait_for_incident(relay):
    return harness.wait_for(lambda: status(relay)['incident'], 'an incident')


def files(relay):
    page = order(relay, 'incident')
    listed = page['files']
    while page['next']:
        page = order(relay, 'incident', page['next'])
        listed += page['files']
    return listed


def signals(relay):
    evidence = order(relay, 'incident')['evidence']
    return {item['signal']: item['files'] for item in evidence}


def commit(disk):
    """Commit the journal as its timer would, leaving data in the cache."""
    descriptor = os.open(disk.root, os.O_RDONLY)
    try:
        os.utime(descriptor)
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
