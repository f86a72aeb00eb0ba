import pytest

import harness


@pytest.fixture(scope='module')
def stores(tmp_path_factory):
    directory = tmp_path_factory.mktemp('stores')
    with harness.private_network(), harness.stores(directory, 2) as running:
        yield running


@pytest.mark.parametrize(
    ('fail', 'recover'),
    [('kill', 'start'), ('hang', 'resume'), ('cut', 'mend')],
)
def test_one_fails_and_returns_alone(stores, fail, recover):
    failing, other = stores
    with harness.Load(
        failing.volume.url, verify=True, reconnect=True, rate=500
    ) as load:
        load.wait_for_writes(5)

        getattr(failing, fail)()
        harness.run_load(other.volume.url, 0.1, verify=True)
        stored = failing.volume.path.read_bytes()
        harness.run_load(other.witness.url, 0.1, verify=True)
        assert failing.volume.path.read_bytes() == stored
        getattr(failing, recover)()

        load.wait_for_writes(5)
        assert (load.finish().reconnects > 0) == (fail == 'kill')


@pytest.mark.parametrize('read', [0, 100])
def test_a_limit_holds_in_each_direction(stores, read):
    stores[1].limit('20mbit')
    report = harness.run_load(stores[1].volume.url, 0.3, size='64k', read=read)
    stores[1].limit(None)

    # The first 128 KiB pass at once.
    assert report.bytes_per_second < 20e6 / 8 + (128 << 10) / 0.3
