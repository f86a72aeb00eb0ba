"""The saved state is the latest one, or there is none."""

import dataclasses
import errno
import json
import pathlib

import pytest

from storm.agent.steering import memory
from storm.common import files
from storm.model import steering
from storm.standalone import addresses

PORT = addresses.uplink('c')
OPEN = steering.Chain(
    id='c',
    generation=1,
    ingress=PORT,
    egress=PORT,
    uplink=PORT,
    legs=(
        steering.Leg(
            binding_id='b', port=1, target_address='192.0.2.1', target_port=2
        ),
    ),
)
CLOSED = dataclasses.replace(OPEN, generation=2, legs=())


@pytest.fixture
def saved(tmp_path):
    kept = memory.Memory(tmp_path, 'here')
    kept.save([OPEN])
    return kept


def fail(*arguments, **options):
    raise OSError(errno.EIO, 'Input/output error')


def test_no_chains_is_not_the_same_as_no_state(tmp_path):
    kept = memory.Memory(tmp_path / 'new', 'here')
    assert kept.load() is None
    for chains in [OPEN], []:
        kept.save(chains)
        assert kept.load() == chains


def test_a_state_that_cannot_be_replaced_is_removed(saved, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(files, 'replace', fail)
        saved.save([CLOSED])
    assert saved.load() is None
    saved.save([CLOSED])
    assert saved.load() == [CLOSED]


def test_one_that_cannot_be_removed_either_is_an_error(saved, monkeypatch):
    monkeypatch.setattr(files, 'replace', fail)
    monkeypatch.setattr(pathlib.Path, 'unlink', fail)
    for _ in range(2):
        with pytest.raises(OSError):
            saved.save([CLOSED])


@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        ({'version': 2}, 'it is of version 2'),
        ({'host': 'there'}, 'it is for host there'),
        ({'chains': [{}]}, "'id'"),
        ({'chains': None}, 'not iterable'),
    ],
)
def test_a_strange_file_is_not_used(saved, tmp_path, caplog, change, cause):
    path = tmp_path / 'wanted.json'
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert saved.load() is None
    assert cause in caplog.text
