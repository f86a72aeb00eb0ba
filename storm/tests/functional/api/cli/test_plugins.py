"""Service types, boxes and their logs."""

import pytest

from storm import db
from storm import model
from storm.rpc import box


@pytest.fixture
def answer(api, database, monkeypatch):
    """Give a function that sets what the conductor finds of a new type."""

    def expect(status, **fields):
        def inspect(chain_id):
            with database.write() as tx:
                plugin = db.plugins.find(tx)
                if plugin:
                    known = model.ProvisioningStatus(status)
                    db.plugins.update(
                        tx, plugin.id, provisioning_status=known, **fields
                    )

        monkeypatch.setattr(api.hints, 'wake', inspect)

    return expect


def test_a_type_from_first_to_last(storm, answer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    create = 'service type create mine --plugin ./mine.so'
    answer('ERROR', status_reason='no such file\x1b[2J')
    said = storm(create, status=1)
    assert 'mine was not registered: no such file\\x1b[2J' in said

    answer('ACTIVE', declaration=model.Declaration(name='mine'))
    kind = storm.json(create)
    assert (kind['plugin'], kind['available']) == (f'{tmp_path}/mine.so', True)
    assert 'mine.so' in storm('service type list')
    assert 'built in' in storm('service type delete encrypt mine', status=1)
    assert 'mine' not in storm('service type list')


def test_options_are_shown_as_declared(storm, plugins):
    assert storm.json('service type show cipher')['options'] == [
        'key (text): The secret. [required]',
        'rounds (8 or 20): [default 20]',
        'box (own or shared): Whether the service has a middle-box to itself. '
        '[default shared]',
    ]
    key, rounds, _ = storm.json('service type option list cipher --long')
    assert (key['Required'], key['Choices']) == (True, None)
    assert (rounds['Default'], rounds['Choices']) == ('20', ['8', '20'])


def test_changing_the_services_of_attached_volumes(storm, world, plugins):
    storm('chain set vault --service meter,box=own --service encrypt')
    shown = storm.json('chain show vault')
    assert shown['services'] == ['meter,box=own', 'encrypt']
    assert shown['running_services'] == ['encrypt']
    assert 'unreadable' in storm('chain set vault --service meter', status=1)
    assert storm.json('middlebox list')[0]['Services'] == ['encrypt']


def test_logs(storm, api, database, world):
    def line(second, binding, text):
        time = f'2030-01-01T00:00:0{second}.000Z'
        return box.LogLine(
            time=time, binding_id=binding and binding.id, text=text
        )

    def shown(*words):
        lines = storm('middlebox log show', *words).splitlines()
        return [each.partition(' ')[2] for each in lines]

    first = world.middlebox
    api.hints.logs[first.id] = [
        line(1, None, 'agent'),
        line(3, world.idle, 'wiped \x1b[2J'),
        line(4, world.attached, 'last'),
    ]
    assert shown(first.id) == [
        'agent',
        '[idle] wiped \\x1b[2J',
        '[attached] last',
    ]
    assert shown('vault', '--volume=attached') == ['[attached] last']

    second = model.Middlebox(
        project_id='ours', chain_id=first.chain_id, position=1
    )
    with database.write() as tx:
        db.middleboxes.add(tx, second)
    assert 'does not answer' in storm('middlebox log show vault', status=1)
    api.hints.logs[second.id] = [line(2, world.idle, 'between')]
    assert shown('vault', '--lines=3')[:2] == [
        '[box 1, idle] between',
        '[box 0, idle] wiped \\x1b[2J',
    ]
    for words, cause in [
        ('nothing', 'no middle-box or chain'),
        ('spare', 'has no middle-box'),
        ('vault --volume other', "not in the middle-box's chain"),
    ]:
        assert cause in storm(f'middlebox log show {words}', status=1)


def test_a_kit_does_not_take_transformed_data_for_plain(
    storm, plugins, tmp_path
):
    storm('chain create own --service meter --service cipher,key=s3,box=own')
    storm('chain add volume own data')
    storm('binding recovery-kit data', str(tmp_path))
    text = (tmp_path / 'README.txt').read_text()
    assert '--service /opt/cipher.so,key=s3 \\\n' in text
    assert 'meter' not in text and 'as it is' not in text
