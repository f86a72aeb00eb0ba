"""How a box shares its memory out among the views of insight."""

import dataclasses

from storm.agent.middlebox import insights
from storm.rpc import box
from storm.tests.unit.agent.middlebox.test_caches import volume

MIB = 1 << 20


def share(*volumes):
    return insights.share(box.Wanted(volumes=volumes), 1024 * MIB)


def test_only_the_volumes_that_may_have_a_view_share():
    plain = volume('monitor', 'encrypt')
    assert share(plain) == share(plain, volume('dedup')) == 256 * MIB
    viewed = (
        volume('dedup,size=1G', 'encrypt', 'cache'),
        volume('cache,size=1G'),
        volume('insight,class=0:/var'),
        dataclasses.replace(volume(), task=box.Task.PAUSE),
    )
    assert share(plain, *viewed) == 64 * MIB


def test_each_has_what_a_relay_accepts():
    assert share(*(volume('dedup') for _ in range(300))) == MIB
