import pytest

pytest.register_assert_rewrite(
    'storm.tests.system.instance', 'storm.tests.system.tenants'
)

from storm.tests.system import instance  # noqa: E402


@pytest.fixture(scope='module')
def storm(tmp_path_factory):
    """An instance with one chain, ``vault``, that encrypts."""
    with instance.running(tmp_path_factory.mktemp('storm')) as storm:
        storm.create_chain('vault')
        yield storm
