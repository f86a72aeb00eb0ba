import contextlib
import functools

import pytest

from storm import db
from storm import model
from storm.tests.functional.conductor import dispersed
from storm.tests.functional.conductor import replicated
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


@pytest.fixture
def chain(sim):
    made = sim.create_chain()
    sim.settle()
    return made


@pytest.fixture
def volume(sim):
    return sim.add_disk()


@pytest.fixture
def binding(sim, volume):
    made = sim.bind(sim.create_chain(), volume)
    sim.settle()
    return made


@pytest.fixture
def types(sim):
    """Register plugins, of which only ``cipher`` changes data."""
    with sim.database.write() as tx:
        for name in 'slow', 'spy', 'far', 'cipher':
            plugin = model.Plugin(
                project_id=simulation.PROJECT,
                name=name,
                path=f'/plugins/{name}.so',
                image='id-of-theirs' if name == 'far' else None,
                declaration=model.Declaration(
                    name=name, transforms=name == 'cipher', passive=True
                ),
                provisioning_status=model.ProvisioningStatus.ACTIVE,
            )
            db.plugins.add(tx, plugin)


@pytest.fixture
def replicate(sim, monkeypatch):
    """Give a function that makes an attached volume with copies."""
    replicated.follow_clock(sim, monkeypatch)
    return functools.partial(replicated.Replicated, sim)


@pytest.fixture
def disperse(sim, monkeypatch):
    """Give a function that makes an attached volume with members."""
    replicated.follow_clock(sim, monkeypatch)
    return functools.partial(dispersed.Dispersed, sim)
