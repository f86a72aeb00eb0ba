import contextlib
import pathlib
import shutil
import tempfile

import pytest

from storm import db
from storm.tests.functional.conductor import simulation


@pytest.fixture
def tmp_path():
    """In memory, because a simulation commits thousands of times."""
    with tempfile.TemporaryDirectory(dir='/dev/shm') as directory:
        yield pathlib.Path(directory)


@pytest.fixture(scope='session')
def template(tmp_path_factory):
    path = tmp_path_factory.mktemp('template') / 'storm.db'
    with contextlib.closing(db.Database(f'sqlite:///{path}')) as database:
        db.schema.upgrade(database)
    return path


@pytest.fixture
def database(database_url, template, tmp_path):
    """Copying an SQLite database is quicker than migrating one."""
    shutil.copy(template, tmp_path)
    with contextlib.closing(db.Database(database_url)) as database:
        if not database_url.startswith('sqlite'):
            db.schema.upgrade(database)
        yield database


@pytest.fixture
def sim(tmp_path, database):
    return simulation.Simulation(tmp_path, database)


@pytest.fixture
def cloud(tmp_path, database):
    """A simulation with tenant-owned keys and pushed connections."""
    return simulation.Simulation(tmp_path, database, cloud=True)


@pytest.fixture(params=['sim', 'cloud'])
def either(request):
    return request.getfixturevalue(request.param)
