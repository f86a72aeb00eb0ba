"""Heat's engine over the simulation. ``test_stacks.py`` has the lab's."""

import contextlib
import tempfile
from unittest import mock

import pytest
import sqlalchemy as sa

pytest.register_assert_rewrite('storm.tests.cloud.heat.templates')

from storm import db  # noqa: E402
from storm.tests.cloud.heat import engine  # noqa: E402
from storm.tests.functional.conductor import replicated  # noqa: E402
from storm.tests.functional.conductor import simulation  # noqa: E402


@pytest.fixture(scope='package')
def configured():
    engine.configure()


@pytest.fixture(scope='package')
def database():
    """In memory and with pooled connections, for thousands of commits."""
    with tempfile.TemporaryDirectory(dir='/dev/shm') as directory:
        with mock.patch.object(sa.pool, 'NullPool', sa.pool.QueuePool):
            made = db.Database(f'sqlite:///{directory}/storm.db')
        with contextlib.closing(made):
            db.schema.upgrade(made)
            yield made


@pytest.fixture
def sim(tmp_path, database, monkeypatch):
    with database.write() as tx:
        for table in reversed(db.tables.METADATA.sorted_tables):
            tx.execute(table.delete())
    made = simulation.Simulation(tmp_path, database, cloud=True)
    with contextlib.closing(made):
        replicated.follow_clock(made, monkeypatch)
        yield made


@pytest.fixture
def heat(configured, sim, monkeypatch):
    return engine.Engine(sim, monkeypatch)
