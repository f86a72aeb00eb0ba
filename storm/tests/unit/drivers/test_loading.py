import pytest

import storm.conf
from storm.drivers import fake
from storm.drivers import loading
from storm.model import errors


@pytest.fixture
def conf():
    conf = storm.conf.new()
    for seam in 'compute', 'network', 'volume', 'keys':
        conf.set_override(f'{seam}_driver', 'fake', 'drivers')
    return conf


def test_drivers_are_loaded_by_name(conf):
    assert list(map(type, vars(loading.load(conf)).values())) == [
        fake.FakeCompute,
        fake.FakeNetwork,
        fake.FakeVolumes,
        fake.FakeKeys,
    ]


def test_an_unknown_name_is_refused_with_its_option(conf):
    conf.set_override('keys_driver', 'vault', 'drivers')
    with pytest.raises(errors.Invalid, match='keys_driver.*vault'):
        loading.load(conf)
