import dataclasses
import json

import pytest

from storm import model
from storm.agent.middlebox import launch
from storm.agent.middlebox import replication
from storm.agent.middlebox import rosters
from storm.rpc import box

URL = 'iscsi://user@192.0.2.1:{}/iqn.2026-01.test:a,b/1'
MEMBERS = box.Replication(
    name='one',
    replicas=(box.Member(name='two', url=URL.format(2), secret='hush'),),
    witnesses=(box.Member(name='w', url=URL.format(3)),),
    retired=('old',),
)
VOLUME = box.Volume(
    binding_id=model.new_id(),
    task=box.Task.SERVE,
    listen='127.0.0.1:3260',
    url=URL.format(1),
    initiator_name='iqn.2026-01.test:box',
    serial='disk',
    services=('encrypt', 'replicate,timeout=3'),
    replication=MEMBERS,
)


def ordered(**changes):
    members = dataclasses.replace(MEMBERS, **changes)
    return dataclasses.replace(VOLUME, replication=members)


def said(state='rebuilding', left=0, reads=0):
    copy = {'name': 'two', 'state': state, 'partial': 0, 'connected': 1}
    copy |= {'size': 99, 'bytes_total': 99, 'reads': reads}
    copy |= {'bytes_left': left, 'bytes_repaired': 99 - left}
    service = {'health': 'degraded', 'copies': [copy], 'witnesses': []}
    return {'services': [service | {'verify_state': ''}]}


def test_orders_survive_the_wire_and_show_no_secret():
    volume = ordered(verify='v', rebuild=box.Rebuild(id='r', copy='two'))
    sent = json.loads(json.dumps(volume.to_dict()))
    assert box.Volume.from_dict(sent) == volume
    assert 'hush' not in repr(volume)
    plain = dataclasses.replace(volume, replication=None)
    assert 'replication' not in plain.to_dict()


@pytest.mark.parametrize(
    'changes, cause',
    [
        ({'name': 'a,state=/etc'}, 'not of letters'),
        ({'retired': ('',)}, 'not of letters'),
        ({'name': 'two'}, 'the same name'),
        ({'retired': ('a',) * 13}, 'at most'),
        ({'choice': 'one'}, 'goes with the task choose'),
    ],
)
def test_bad_orders_are_refused(changes, cause):
    with pytest.raises(ValueError, match=cause):
        ordered(**changes)


def test_members_go_on_the_command_line_and_secrets_do_not():
    escaped = URL.replace(',', ',,')
    assert replication.prepare(VOLUME, VOLUME.services) == [
        'encrypt',
        f'replicate,timeout=3,name=one,replica={escaped.format(2)}#two,'
        f'witness={escaped.format(3)}#w,retire=old',
    ]
    secrets = launch.secrets(VOLUME)['leg_secrets']
    assert secrets == [{'name': URL.format(2), 'secret': 'hush'}]


def test_only_a_change_of_members_takes_a_new_relay():
    errands = ordered(verify='v', rebuild=box.Rebuild(id='r', copy='two'))
    assert launch.digest(errands) == launch.digest(VOLUME)
    assert launch.digest(ordered(retired=())) != launch.digest(VOLUME)


def test_progress_is_reported_seldom_and_a_change_at_once(
    tmp_path, monkeypatch
):
    attendant = replication.Attendant(tmp_path, MEMBERS)
    monkeypatch.setattr(rosters, 'REPORT_SECONDS', 3600)
    first = attendant.report(said(left=90))
    assert attendant.report(said(left=80, reads=5)) == first

    monkeypatch.setattr(rosters, 'REPORT_SECONDS', -1)
    assert attendant.report(said(left=70)).copy('two').bytes_left == 70

    monkeypatch.setattr(rosters, 'REPORT_SECONDS', 3600)
    copy = attendant.report(said('in-sync')).copy('two')
    assert (copy.state, copy.bytes_repaired) == ('in-sync', 99)
