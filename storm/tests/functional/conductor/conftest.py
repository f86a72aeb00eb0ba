import pathlib
import tempfile

import pytest

from storm.tests.functional.conductor import simulation


@pytest.fixture
def tmp_path():
    """In memory, because a simulation commits thousands of times."""
    with tempfile.TemporaryDirectory(dir='/dev/shm') as directory:
        yield pathlib.Path(directory)


@pytest.fixture
def sim(tmp_path, database):
    return simulation.Simulation(tmp_path, database)
