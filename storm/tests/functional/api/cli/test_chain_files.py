"""Chain files on their way to the server and back."""

import io
import pathlib

import pytest

from storm import db
from storm import model
from storm.api import microversion

EXAMPLE = pathlib.Path(__file__).parents[5] / 'etc/chains/vault.yaml'
FILE = """\
name: mine
services:
  - name: monitor
    options:
      watch:
        - /etc
        - /home
  - name: encrypt
    options:
      discard: on
"""


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'f').write_text(FILE)
    return tmp_path / 'f'


def test_an_export_makes_the_same_chain(storm, api, file, monkeypatch):
    chains = api.client().chains
    first = chains.get(storm.json(f'chain create --file {EXAMPLE}')['id'])
    # Rules as an editor left them, through the API.
    untidy = '\ufeffwatch "/a, b" \r\n\r\n'
    second = chains.create(
        'other', [{'name': 'monitor', 'options': {'rules': untidy}}]
    )
    for chain in first, second:
        text = storm('chain export', chain['name'])
        piped = io.TextIOWrapper(io.BytesIO(text.encode()))
        monkeypatch.setattr('sys.stdin', piped)
        made = storm.json(f'chain create {chain["id"]}-copy --file -')
        copy = chains.get(made['id'])
        for field in 'description', 'mode', 'services':
            assert copy[field] == chain[field]


def test_set_makes_the_chain_what_the_file_says(storm, api):
    chains = api.client().chains
    rules = {'name': 'monitor', 'options': {'rules': 'watch /a'}}
    mine = chains.create('mine', [rules], description='old')['id']
    other = chains.create('other', description='old')['id']

    storm('chain set --file f')
    assert 'loses its own' in storm.said
    storm('chain set other --file f --description new')
    assert 'only --name renames' in storm.said

    mine, other = chains.get(mine), chains.get(other)
    assert (mine['name'], mine['description']) == ('mine', '')
    assert (other['name'], other['description']) == ('other', 'new')
    assert mine['services'] == other['services']
    assert mine['services'][0]['options'] == {'watch': ['/etc', '/home']}


@pytest.mark.parametrize(
    ('old', 'new', 'said'),
    [
        ('name: mine', 'name: vault', 'line 1: the project already has'),
        ('name: mine', 'mode: fast\nname: a', 'line 1: '),
        ('/home', '/home/[', 'line 7: monitor: '),
        ('name: encrypt', 'name: encrypts', 'line 8: there is no service'),
        ('discard: on', 'discard: true', 'line 10: encrypt: discard must'),
        ('discard: on', 'a/b: c', 'line 10: encrypt has no option'),
    ],
)
def test_a_refusal_is_given_its_line(storm, world, file, old, new, said):
    file.write_text(FILE.replace(old, new))
    assert f'f: {said}' in storm('chain create --file f', status=1)


def test_only_what_is_in_the_file_is_blamed_on_it(storm, world, file):
    for command in 'create vault', 'set spare --name vault':
        said = storm(f'chain {command} --file f', status=1)
        assert 'already has a chain' in said and 'f: ' not in said
    file.write_text('services: []')
    assert "give the chain's name" in storm('chain create --file f', status=2)
    assert "give the chain's name" in storm('chain set --file f', status=2)
    said = storm('chain set vault --file f', status=1)
    assert 'f: line 1: ' in said and 'unreadable' in said


def test_a_dry_run_changes_nothing(storm, api, world):
    before = api.client().chains.list()
    assert storm('chain create --file f --dry-run --wait') == ''
    storm('chain set spare --file f --dry-run')
    assert 'Nothing was changed' in storm.said
    storm('chain set vault --no-service --dry-run', status=1)
    assert api.client().chains.list() == before


def test_an_older_server_takes_files_too(storm, api, file, monkeypatch):
    monkeypatch.setattr(microversion, 'VERSIONS', microversion.VERSIONS[:5])
    said = storm('chain create --file f --dry-run', status=1)
    assert 'needs version 1.5' in said and 'upgrade StorM' in said
    storm('chain create --file f')
    file.write_text(FILE.replace(': on', ': 1'))
    assert 'f: encrypt: discard must' in storm('chain set --file f', status=1)


def test_set_says_when_copies_are_deleted(storm, database, world, file):
    stack = model.Service('encrypt'), model.Service('replicate')
    with database.write() as tx:
        for chain in world.chain, world.spare:
            db.chains.update(tx, chain.id, services=stack)
    file.write_text('services: [encrypt]')

    storm('chain set vault --file f --dry-run')
    assert 'copies of every volume are deleted' in storm.said
    storm(f'chain set {world.chain.id} --file f --dry-run --os-token admin')
    assert 'copies of every volume are deleted' in storm.said
    storm('chain set vault --description new')
    assert not storm.said
    storm('chain set spare --file f')
    assert not storm.said
    storm('chain set vault --service encrypt --name safe')
    assert 'copies of every volume are deleted' in storm.said
