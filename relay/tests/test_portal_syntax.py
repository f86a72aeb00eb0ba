"""Every component that reads a portal reads it alike."""

import harness
from storm.cinder import protocol
from storm.model import errors
from storm.standalone import urls

MEANINGS = {
    '192.0.2.1': '192.0.2.1:3260',
    '192.0.2.1:860': '192.0.2.1:860',
    '192.0.2.1,1': '192.0.2.1:3260',
    '192.0.2.1:860,0': '192.0.2.1:860',
    '192.0.2.1:65535,65535': '192.0.2.1:65535',
    '[2001:db8::1]': '[2001:db8::1]:3260',
    '[2001:db8::1],1': '[2001:db8::1]:3260',
    '[2001:db8::1]:860,1': '[2001:db8::1]:860',
    '[fe80::1%eth0]:860': '[fe80::1%eth0]:860',
    'san-1.example': 'san-1.example:3260',
    '3par_a:860,2': '3par_a:860',
}
MALFORMED = (
    *('', ':860', '860', '-san', 'a b'),
    *('192.0.2.1:', '192.0.2.1:0', '192.0.2.1:65536', '192.0.2.1:x'),
    *('192.0.2.1,', '192.0.2.1,x', '192.0.2.1,65536', '192.0.2.1,1,1'),
    *('192.0.2.1,1:860', '2001:db8::1', '[2001:db8::1', '[2001:db8::1]860'),
    *('[]', '[fe80::1%]'),
)
CASES = MEANINGS | dict.fromkeys(MALFORMED, '')


def test_the_relay(built):
    lines = harness.run(built / 'unit' / 'portals', *CASES).stdout.splitlines()
    assert dict(zip(CASES, lines, strict=True)) == CASES


def test_the_relay_takes_short_addresses_and_needless_brackets(built):
    portals = '127.1', '[192.0.2.1]:860', '[san]'
    lines = harness.run(built / 'unit' / 'portals', *portals).stdout.split()
    assert lines == ['127.1:3260', '192.0.2.1:860', 'san:3260']


def test_standalone():
    def read(portal):
        try:
            url = urls.Url.parse(f'iscsi://{portal}/iqn.a/1')
        except errors.Invalid:
            return ''
        return str(url).split('/')[2]

    assert {portal: read(portal) for portal in CASES} == CASES


def test_cinder_for_the_ipv4_that_steering_needs():
    def read(portal):
        data = {'target_portal': portal, 'target_iqn': 'iqn.a'}
        try:
            return '{host}:{port}'.format(**protocol.export('iscsi', data))
        except ValueError:
            return ''

    assert {portal: read(portal) for portal in CASES} == {
        portal: meaning if meaning.startswith('192.') else ''
        for portal, meaning in CASES.items()
    }
