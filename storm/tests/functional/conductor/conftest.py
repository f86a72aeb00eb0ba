import pathlib
import tempfile

import pytest

from storm.tests.functional.conductor import simulation


@pytest.fixture
def sim():
    # In memory, because a simulation commits thousands of times.
    with tempfile.TemporaryDirectory(dir='/dev/shm') as directory:
        made = simulation.Simulation(pathlib.Path(directory))
        yield made
        made.database.close()
