"""Only the arithmetic: nothing here opens a socket or looks a name up."""

import ipaddress

import pytest

import storm.conf
from storm.model import errors
from storm.model.destinations import Allowance
from storm.model.destinations import Destination


@pytest.mark.parametrize(
    ('entry', 'address', 'allowed'),
    [
        ('192.0.2.7', '192.0.2.7', True),
        ('192.0.2.7', '192.0.2.8', False),
        ('192.0.2.0/24:443', '192.0.2.8', True),
        ('192.0.2.0/24:80', '192.0.2.8', False),
        ('192.0.2.0/24', '::ffff:192.0.2.8', True),
        ('192.0.2.0/24', '2001:db8::1', False),
        ('[2001:db8::/32]:443', '2001:db8::1', True),
        ('127.0.0.0/8', '127.0.0.2', True),
        ('[::1]', '::1', True),
        ('0.0.0.0/0', '10.0.0.1', True),
        ('0.0.0.0/0', '127.0.0.1', False),
        ('0.0.0.0/0', '0.0.0.0', False),
        ('0.0.0.0/0', '224.0.0.9', False),
        ('[::/0]', '::1', False),
        ('[::/0]', '::ffff:127.0.0.1', False),
        ('[::/0]', 'fe80::7', False),
        ('169.254.7.7', '169.254.7.7', False),
        ('public', '44.0.0.7', True),
        ('public', '2a00::7', True),
        ('public:80', '44.0.0.7', False),
        ('public', '10.0.0.1', False),
        ('public', '100.64.0.1', False),
        ('public', '127.0.0.1', False),
        ('public', 'fd00::7', False),
        ('public', '::ffff:10.0.0.1', False),
        ('public', '64:ff9b::10.0.0.1', False),
        ('public', '2002:a00:1::', False),
    ],
)
def test_what_an_entry_allows_for_port_443(entry, address, allowed):
    covers = Allowance.parse(entry).covers
    assert covers(ipaddress.ip_address(address), 443) is allowed


@pytest.mark.parametrize(
    'entry',
    ['hooks.test', '::1', '192.0.2.7/24', '192.0.2.7:0', 'public:65536', '*'],
)
def test_a_bad_entry_is_refused_by_name(entry):
    with pytest.raises(ValueError) as refusal:
        storm.conf.new().set_override(
            'allowed_destinations', [entry], 'webhooks'
        )
    assert entry in str(refusal.value)


@pytest.mark.parametrize(
    ('url', 'parts'),
    [
        ('HTTPS://Hooks.test', (True, 'hooks.test', 443, '/')),
        ('http://[::1]:81/a%20?b#c', (False, '::1', 81, '/a%20?b')),
    ],
)
def test_a_url_is_taken_apart(url, parts):
    found = Destination.parse(url)
    assert (found.tls, found.host, found.port, found.target) == parts


@pytest.mark.parametrize(
    ('url', 'cause'),
    [
        ('hooks.test/in', 'must start with'),
        ('ftp://hooks.test', 'must start with'),
        ('http://user:hush@hooks.test', 'a password'),
        ('http://hooks.test/\r\nX: y', 'no blanks'),
        ('http://hööks.test', 'ASCII'),
        ('http://', 'malformed'),
        ('http://a\\b.test', 'malformed'),
        ('http://[::1', 'malformed'),
        ('http://[::1%25lo]', 'malformed'),
        ('http://hooks.test:0', 'malformed'),
        ('http://hooks.test:65536', 'malformed'),
        (f'http://{"a" * 64}.test', 'malformed'),
    ],
)
def test_a_bad_url_is_refused(url, cause):
    with pytest.raises(errors.Invalid, match=cause):
        Destination.parse(url)
