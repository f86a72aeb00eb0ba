import contextlib

import pytest

from storm.tests.functional.conductor import simulation


@pytest.fixture
def sim(tmp_path, database):
    with contextlib.closing(simulation.Simulation(tmp_path, database)) as made:
        yield made


@pytest.fixture
def cloud(tmp_path, database):
    """A simulation with tenant-owned keys and pushed connections."""
    made = simulation.Simulation(tmp_path, database, cloud=True)
    with contextlib.closing(made):
        yield made


@pytest.fixture(params=['sim', 'cloud'])
def either(request):
    return request.getfixturevalue(request.param)
