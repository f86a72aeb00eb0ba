import pytest

from storm import model
from storm.client import losses
from storm.client.losses import Loss


def services(text):
    return [model.Service.parse(each).to_dict() for each in text.split()]


@pytest.mark.parametrize(
    ('before', 'after', 'lost'),
    [
        ('encrypt replicate', 'encrypt', [Loss.ALL_COPIES]),
        ('replicate,copies=3', 'replicate', [Loss.A_COPY]),
        ('replicate', 'replicate,copies=3', []),
        ('', 'replicate,only=/a', []),
        ('replicate', 'replicate,only=/a', [Loss.COPIED_FILES]),
        ('replicate,only=/a', 'replicate,only=/b', [Loss.COPIED_FILES]),
        ('replicate,only=/a', 'replicate,only=/b,only=/a', []),
        ('replicate,only=/a', 'replicate', []),
        ('monitor', 'monitor,snapshot-keep=2', [Loss.SNAPSHOTS]),
        ('monitor,snapshot-keep=10', 'monitor', [Loss.SNAPSHOTS]),
        ('monitor,snapshot-keep=9', 'monitor,snapshot-keep=10', []),
        ('monitor', 'monitor,snapshot-keep=few', []),
        ('replicate,copies=3', 'replicate,copies=2,copies=3', []),
        ('monitor', '', []),
    ],
)
def test_what_a_change_deletes(before, after, lost):
    assert list(losses.of(services(before), services(after))) == lost
