from concurrent import futures
import uuid

import pytest

from storm.model import errors
from storm.standalone import volumes
from storm.standalone.layout import Layout


@pytest.fixture
def catalogue(tmp_path):
    return volumes.Volumes(Layout(tmp_path))


@pytest.mark.parametrize(
    'name',
    [
        '',
        '../up',
        'a/b',
        '-f',
        'a b',
        'a\n',
        'x' * 64,
        str(uuid.NAMESPACE_DNS),
    ],
)
def test_bad_names_are_refused(catalogue, name):
    with pytest.raises(errors.Invalid, match='cannot name a volume'):
        catalogue.create(name, 512)


@pytest.mark.parametrize('size', [0, 513, volumes.MAX_SIZE + 512])
def test_bad_sizes_are_refused(catalogue, size):
    with pytest.raises(errors.Invalid, match='multiple of 512'):
        catalogue.create('disk', size)
    assert catalogue.all() == []


def test_create_never_overwrites(catalogue):
    path = catalogue.path(catalogue.create('disk', 512))
    stray = path.with_stem('stray')
    for each in path, stray:
        each.write_text('data')
        with pytest.raises(errors.Conflict, match='exists'):
            catalogue.create(each.stem, 512)
        assert each.read_text() == 'data'


def test_of_many_claimants_one_wins(catalogue):
    catalogue.create('disk', 512)
    claimants = [None, *(f'binding{n}' for n in range(15))]
    with futures.ThreadPoolExecutor(len(claimants)) as pool:
        tries = [pool.submit(catalogue.claim, 'disk', c) for c in claimants]
    (won,) = [each.result() for each in tries if not each.exception()]

    claimants.remove(won.claim.binding_id)
    for loser in claimants:
        catalogue.release('disk', loser)
    assert catalogue.claim('disk', won.claim.binding_id) == won
    with pytest.raises(errors.Conflict):
        catalogue.delete('disk')


def test_each_claim_has_a_new_account(catalogue):
    catalogue.create('disk', 512)
    first = catalogue.claim('disk', None).claim
    catalogue.release('disk', None)
    second = catalogue.claim('disk', None).claim
    assert first.user != second.user
    assert first.secret != second.secret


@pytest.mark.parametrize(
    ('text', 'complaint'),
    [
        ('', 'is damaged'),
        ('[]', 'is damaged'),
        ('{"version": 1}', 'is damaged'),
        ('{"version": 2}', 'has format 2'),
    ],
)
def test_an_unreadable_list_is_not_replaced(
    catalogue, tmp_path, text, complaint
):
    listing = tmp_path / 'volumes.json'
    listing.write_text(text)
    with pytest.raises(errors.StormError, match=complaint):
        catalogue.create('disk', 512)
    assert listing.read_text() == text
