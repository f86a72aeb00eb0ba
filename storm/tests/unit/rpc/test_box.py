import dataclasses
import json
import random
import uuid

import pytest

from storm.agent.middlebox import launch
from storm.rpc import box

#: As the first release stored and sent it. Never change these three.
RELEASED = {
    'version': 1,
    'generation': 3,
    'volumes': [
        {
            'binding_id': '00000000-0000-0000-0000-000000000001',
            'task': 'serve',
            'listen': '10.0.0.2:3260',
            'url': 'iscsi://u@10.0.0.1:3260/iqn.2026-01.test:d/1',
            'initiator_name': 'iqn.2026-01.test:box',
            'serial': 's',
            'services': ['encrypt'],
            'backend_secret': 'b',
            'accounts': [['a', 'b']],
            'key_ref': 'r',
            'key': '00',
        }
    ],
}
DIGEST = '8cb1cc6f76b1fcdb0e4739dcec863e52a3c70a7602c05bacda83747e10e866f4'
LAUNCHED = '3661fcfc66d2b1273d16a25a2b184a6bdf98fa491efcfe6401c483d9d706cca6'

(VOLUME,) = box.Wanted.from_dict(RELEASED).volumes


def as_sent(thing):
    return json.loads(json.dumps(thing.to_dict()))


def test_the_first_releases_orders_and_digests_are_unchanged():
    assert as_sent(box.Wanted.from_dict(RELEASED)) == RELEASED
    assert (VOLUME.digest, launch.digest(VOLUME)) == (DIGEST, LAUNCHED)


def test_new_orders_arrive_whole_and_only_a_copy_needs_a_new_relay():
    chance = random.Random(1)
    for _ in range(200):
        fields = {
            'sole_lun': chance.random() < 0.5,
            'rescans': chance.randrange(3),
        }
        if action := chance.choice([None, *box.KeyAction]):
            fields |= {'other_key_ref': 'o', 'other_key_action': action}
            fields['other_key'] = chance.choice([None, 'hidden'])
        if direction := chance.choice([None, *box.Direction]):
            fields['task'] = box.Task.COPY
            fields['copy'] = box.Copy(
                direction=direction,
                url='url',
                secret=chance.choice([None, 'hidden']),
                checkpoint=chance.randrange(3),
            )
        volume = dataclasses.replace(VOLUME, **fields)
        assert box.Volume.from_dict(as_sent(volume)) == volume
        assert (volume.digest == DIGEST) == (volume == VOLUME)
        assert (launch.digest(volume) == LAUNCHED) == (direction is None)
        assert 'hidden' not in repr((volume, launch.arguments(volume, ())))

        copy = volume.copy and dataclasses.replace(volume.copy, checkpoint=9)
        later = dataclasses.replace(
            volume, key=None, other_key=None, copy=copy
        )
        assert later.digest == volume.digest


@pytest.mark.parametrize(
    'fields', [{'task': 'copy'}, {'other_key_action': 'remove'}]
)
def test_half_an_order_is_refused(fields):
    with pytest.raises(ValueError, match='go'):
        box.Volume.from_dict(as_sent(VOLUME) | fields)


def test_the_largest_rule_file_fits_a_full_box():
    volumes = tuple(
        box.Volume(
            binding_id=str(uuid.UUID(int=number)),
            task=box.Task.SERVE,
            listen='',
            url='',
            initiator_name='',
            serial='',
            monitor=box.Monitor(rules='#' * (64 << 10)),
        )
        for number in range(box.MAX_VOLUMES)
    )
    wanted = box.Wanted(volumes=volumes)
    body = json.dumps(wanted.to_dict())
    assert len(body) < box.MAX_BODY_BYTES
    assert box.Wanted.from_dict(json.loads(body)) == wanted
