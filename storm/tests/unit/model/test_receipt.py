import datetime

import pytest

from storm import model


@pytest.mark.parametrize('erased', [True, False])
def test_a_receipt_is_read_as_it_was_written(erased):
    time = datetime.datetime(2030, 1, 2, 3, 4, 5, 6, datetime.UTC)
    receipt = model.Receipt(time, 2**31 - 1, erased)
    assert model.Receipt.parse(str(receipt)) == receipt
    assert len(str(receipt)) <= 64


@pytest.mark.parametrize(
    'text',
    [
        None,
        'three odd words',
        '2030-01-02T03:04:05 0 kept',
        '0001-01-01T00:00:00+09:00 0 kept',
        '9999-12-31T23:59:59.999999+00:00 0 kept',
        '2030-01-02T03:04:05+00:00 -1 kept',
        '2030-01-02T03:04:05+00:00 99999999999999999999 kept',
        '2030-01-02T03:04:05+00:00 0 lost',
    ],
)
def test_what_an_owner_has_spoilt_is_no_receipt(text):
    assert model.Receipt.parse(text) is None
