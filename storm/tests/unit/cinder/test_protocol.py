import pytest

from storm.cinder import protocol


@pytest.mark.parametrize(
    ('specs', 'chainable'),
    [
        ({'storm_splice': '<is> True'}, True),
        ({'storm_splice': ' <is>  true '}, True),
        ({'storm_splice': 'True'}, True),
        ({'capabilities:storm_splice': '<is> True'}, True),
        ({'storm_splice': '<is> False'}, False),
        ({'other:storm_splice': '<is> True'}, False),
        ({}, False),
    ],
)
def test_which_types_are_chainable(specs, chainable):
    assert protocol.is_chainable(specs) is chainable


@pytest.mark.parametrize(
    ('portal', 'port'),
    [
        ('192.0.2.1:3261', 3261),
        ('192.0.2.1:3261,1', 3261),
        ('192.0.2.1', 3260),
    ],
)
def test_an_export(portal, port):
    data = {'target_portal': portal, 'target_iqn': 'iqn.x', 'target_lun': '3'}
    assert protocol.export('iscsi', data) == {
        'host': '192.0.2.1',
        'port': port,
        'iqn': 'iqn.x',
        'lun': 3,
        'username': None,
        'secret': None,
    }


@pytest.mark.parametrize(
    ('kind', 'portal', 'cause'),
    [
        ('rbd', None, 'speaks rbd'),
        ('iscsi', '[2001:db8::1]:3260', 'IPv4'),
        ('iscsi', '192.0.2.1,1:860', 'port'),
        ('iscsi', '192.0.2.1:0', 'port'),
        ('iscsi', 'array.example:3260', 'IPv4'),
    ],
)
def test_what_a_relay_cannot_use(kind, portal, cause):
    with pytest.raises(ValueError, match=cause):
        protocol.export(kind, {'target_portal': portal})
