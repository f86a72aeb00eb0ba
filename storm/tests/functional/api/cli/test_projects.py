"""project and quota, and all of the commands against a 1.0 server."""

from storm.api import microversion


def test_settings(storm, world):
    storm('project set --default-chain vault --require-binding')
    assert storm.json('project show') == {
        'default_chain_id': world.chain.id,
        'require_binding': True,
    }
    storm('project set --no-default-chain')
    assert storm('project show -f value') == 'None\nTrue\n'
    storm('project set --no-require-binding')
    assert storm('project show -f value') == 'None\nFalse\n'
    assert 'give a setting' in storm('project set', status=1)
    assert 'no chain' in storm('project set --default-chain x', status=1)


def test_an_admin_acts_for_a_project(storm, world, monkeypatch):
    defaults = storm.json('quota show')
    storm('quota set --chains 100', status=1)
    monkeypatch.setenv('OS_TOKEN', 'admin')
    storm('chain create vault')

    storm('project set ours --default-chain vault')
    storm('quota set ours --chains 2 --bindings -1')

    settings = storm.json('project show ours')
    assert settings['default_chain_id'] == world.chain.id
    assert storm('quota show ours -f value') == (
        'chains 2 2\nbindings -1 2\nextra_boxes 10 0\nservice_types 10 0\n'
        'snapshots 500 0\nwebhooks 10 0\n'
    )
    assert 'give --chains' in storm('quota set ours', status=1)
    assert 'chains' in storm('quota set ours --chains -2', status=1)
    storm('quota unset ours')
    assert storm.json('quota show ours') == defaults


def test_a_server_that_speaks_only_1_0(storm, world, monkeypatch):
    monkeypatch.setattr(microversion, 'VERSIONS', ('1.0',))

    assert 'rotation' not in storm.json('binding show idle --wait')
    storm('chain add volume vault new')
    storm('chain remove volume vault idle --keep-data')
    for command in (
        'binding import vault old',
        'binding rotate attached',
        'key list',
        'quota show',
    ):
        assert 'needs version 1.1' in storm(command, status=1)
