"""Leakage, from the route to the plot, with a stand-in for the conductor."""

import dataclasses
import random
import sys
from xml.etree import ElementTree

import pytest

from storm import client
from storm import db
from storm import model
from storm.client import leakage
from storm.client.leakage import Caveat
from storm.model import errors
from storm.rpc import box

ROWS = tuple(
    box.Leak(
        captured=captured,
        blocks_ppb=blocks,
        worst_blocks_ppb=min(blocks + 10**7, 10**9),
        files_ppb=files,
        bytes_ppb=files // 1000,
        model_files_ppb=files + 10**6,
        model_bytes_ppb=0,
    )
    for captured, blocks, files in (
        (1, 333_333_333, 123_456),
        (2, 10**9, 5 * 10**8),
        (3, 10**9, 9 * 10**8),
    )
)
FOUND = box.Leakage(
    time_ms=86_400_000, members=3, parity=1, files=1200, bytes=2**26, rows=ROWS
)
NO_FILES = box.Leakage(
    basis=box.Basis.BLOCKS,
    coverage='none',
    coverage_reason='it holds XFS',
    members=1,
    rows=(box.Leak(captured=1, blocks_ppb=0, worst_blocks_ppb=0),),
)


def test_one_measurement_is_followed_to_its_end(api, scattered):
    away = errors.Unavailable('the middle-box does not answer')
    api.hints.leakage = [None, away, FOUND]
    found = api.client().dispersal.measure_leakage(scattered.clone.id)
    call = scattered.middlebox.id, scattered.clone.id, found['id']
    assert api.hints.measured == [call] * 3
    result = found['result']
    assert result['measured_at'] == '1970-01-02T00:00:00.000000Z'
    assert result['encrypted'] and not FOUND.encrypted
    assert result['rows'][0] == {
        'captured': 1,
        'blocks': 0.333333333,
        'worst_blocks': 0.343333333,
        'files': 0.000123456,
        'bytes': 0.000000123,
        'model_files': 0.001123456,
        'model_bytes': 0,
    }


def test_each_lack_of_a_measurement_has_its_reason(
    api, database, world, scattered
):
    def refusal(binding=scattered.binding):
        with pytest.raises(client.errors.ClientError) as caught:
            api.client().dispersal.measure_leakage(binding.id)
        return str(caught.value)

    assert "'vault' does not disperse" in refusal(world.idle)
    api.hints.leakage = [errors.Conflict('no')]
    assert refusal() == 'the measurement failed: no'
    api.hints.leakage = [errors.Unavailable('it is away')]
    assert 'it is away' in refusal()
    with database.write() as tx:
        db.middleboxes.update(tx, scattered.middlebox.id, standby=True)
    assert 'no middle-box' in refusal()
    with database.write() as tx:
        db.bindings.update(tx, scattered.binding.id, format_state='untouched')
    assert 'not been formatted' in refusal()
    with database.write() as tx:
        both = model.Service('dedup'), model.Service('disperse')
        db.chains.update(tx, scattered.chain.id, services=both)
    assert "measure volume 'spread'" in refusal(scattered.clone)


def test_the_table_and_its_notes(storm, api, database, scattered):
    api.hints.leakage = [FOUND]
    row = storm('binding leakage spread --captured 1').splitlines()[3]
    assert row.replace('|', '').split() == [
        *('1', '33.3%', '0.0123%', '0.112%', '0.0000123%', '0%')
    ]
    said = ' '.join(storm.said.split())
    assert '1,200 files with 64 MiB' in said and 'with parity 1' in said
    for caveat in Caveat.ENCRYPTED, Caveat.MODEL, Caveat.PARITY:
        assert caveat.text in said
    assert 'only 3' in storm('binding leakage spread --captured 4', status=1)

    with database.write() as tx:
        plain = (model.Service('disperse'),)
        db.chains.update(tx, scattered.chain.id, services=plain)
    api.hints.leakage = [NO_FILES]
    (only,) = storm.json('binding leakage spread --long')
    assert (only['Files'], only['Encrypted']) == (None, False)
    assert 'Scattering is not encryption' in storm.said
    assert 'it holds XFS' in storm.said and 'HVSTO' not in storm.said


def test_a_name_stays_text_in_the_plot(
    storm, api, database, scattered, tmp_path
):
    name = '$\\oops{$ <b>'
    with database.write() as tx:
        db.bindings.update(tx, scattered.binding.id, volume_name=name)
    api.hints.leakage = [dataclasses.replace(FOUND, parity=0)]
    file = tmp_path / 'plot.svg'
    storm('binding leakage spread-id --captured 2 --plot', str(file))
    assert ElementTree.parse(file).getroot().tag.endswith('svg')
    # Each text is drawn as a shape, after a comment that has it.
    for words in 'oops', 'by placement', "HVSTO's model", 'assumes no parity':
        assert words in file.read_text()


@pytest.mark.thorough
@pytest.mark.parametrize('found', [FOUND, NO_FILES])
def test_the_other_kinds_of_plot(storm, api, scattered, tmp_path, found):
    api.hints.leakage = [found]
    for name, magic in ('a.PNG', b'\x89PNG'), ('a.pdf', b'%PDF'):
        storm('binding leakage spread --plot', str(tmp_path / name))
        assert (tmp_path / name).read_bytes().startswith(magic)
    assert '0 bytes' not in storm.said
    missing = str(tmp_path / 'missing/a.png')
    said = storm('binding leakage spread --plot', missing, status=1)
    assert 'no plot was written' in said and 'Captured' in storm.printed


def test_a_plot_that_cannot_be_is_refused_first(storm, api, monkeypatch):
    assert '.png' in storm('binding leakage a --plot a.gif', status=2)
    monkeypatch.setitem(sys.modules, 'matplotlib', None)
    for name in [*sys.modules]:
        if name.startswith('storm.osc.plots'):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr('storm.osc.plots', raising=False)
    said = storm('binding leakage a --plot a.png', status=1)
    assert 'pip install matplotlib' in said and not api.hints.measured


def test_a_percentage_keeps_three_figures_of_any_share():
    chance = random.Random(1)
    for _ in range(2000):
        share = chance.randrange(10 ** chance.randint(1, 9) + 1) / 1e9
        text = leakage.percent(share)
        assert 'e' not in text
        assert float(text[:-1]) == pytest.approx(100 * share, rel=0.0051)
