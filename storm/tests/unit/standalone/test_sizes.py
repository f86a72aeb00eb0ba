import random

import pytest

from storm.model import errors
from storm.standalone import sizes


@pytest.mark.parametrize(
    'text', ['1610612736', '1536M', '1536 mb', '1.5G', '1.5GiB\n', '1572864k']
)
def test_spellings_of_one_size(text):
    assert sizes.parse(text) == 3 << 29


@pytest.mark.parametrize(
    'text', ['', 'G', '-1G', '1e9', '1.5', '0.1K', '1X', '1,5G', '9' * 5000]
)
def test_what_is_not_a_size(text):
    with pytest.raises(errors.Invalid, match='is not a size'):
        sizes.parse(text)


def test_a_size_is_shown_exactly():
    dice = random.Random(1)
    assert sizes.show(3 << 29) == '1536M'
    for _ in range(300):
        size = dice.randrange(5000) << dice.randrange(50)
        assert sizes.parse(sizes.show(size)) == size
