"""Which copies may be chosen, and what a choice that is cut short leaves."""

import pytest

from storm import db
from storm.tests.functional.conductor import mirrors


def when_marked(sim, member, mark, action):
    """Act once, just before the commit that follows a mark on a member."""

    def hook(name):
        disk = sim.volumes.members().get(member.id)
        if name == 'commit' and disk and disk.mark == mark:
            sim.hook = None
            action()

    sim.hook = hook


def choose_and_die(volume, member):
    """Kill the conductor between the marks of a choice and its commit."""
    sim, before = volume.sim, volume.witnesses
    assert volume.order('choose', member)
    volume.until(
        lambda: volume.witnesses[-1].created_at > before[-1].created_at
    )
    mark = volume.replicas.chosen_at.isoformat()
    when_marked(sim, volume.witnesses[-1], mark, sim.kill)
    volume.until(lambda: volume.replicas.choice is None)
    assert sim.kills == 1


def stop(volume):
    """Leave the relay without witnesses, so that it can prove nothing."""
    volume.sim.stores.down.update(each.volume_id for each in volume.witnesses)
    volume.crash()
    assert volume.health == 'unproven'


def begin_rebuild(volume, member, monkeypatch):
    """Have the relay begin, unasked, to overwrite a copy."""
    volume.cut(member.volume_id)
    monkeypatch.setattr(mirrors, 'REBUILD', 10_000)
    volume.mend()
    volume.until(
        lambda: volume.sim.get(db.members, member.id).state == 'rebuilding'
    )


@pytest.mark.parametrize('role', ['original', 'copy'])
def test_a_half_rebuilt_copy_cannot_overwrite_a_whole_one(
    replicate, monkeypatch, role
):
    volume = replicate()
    (half,) = volume.members(role=role)
    (whole,) = (e for e in (volume.original, *volume.copies) if e != half)
    begin_rebuild(volume, half, monkeypatch)
    stop(volume)
    assert not volume.order('choose', half)
    assert volume.order('choose', whole)
    volume.until(volume.write)


def test_a_half_rebuilt_original_is_the_last_resort(
    sim, replicate, monkeypatch
):
    volume = replicate()
    begin_rebuild(volume, volume.original, monkeypatch)
    sim.stores.destroy(volume.copies[0].volume_id)
    volume.until(lambda: volume.copies[0].lost)
    assert volume.order('choose', volume.original)


def test_killed_while_a_blank_copy_is_admitted(sim, replicate):
    volume = replicate()

    def die():
        sim.stores.down.update(each.volume_id for each in volume.witnesses)
        sim.kill()

    assert volume.order('replace', volume.copies[0])
    volume.until(lambda: len(volume.copies) == 2)
    when_marked(sim, volume.copies[-1], 'admitted', die)
    volume.until(lambda: sim.kills)
    stop(volume)
    assert volume.copies[-1].stage == 'active'
    assert not volume.order('choose', volume.copies[-1])


@pytest.mark.parametrize(
    ('ending', 'killed'),
    [('recorded', False), ('recorded', True), ('dropped', False)],
)
def test_an_exclusion_that_is_overtaken_evicts_no_copy(
    sim, replicate, ending, killed
):
    volume = replicate()
    (copy,) = volume.copies
    sim.stores.down.add('b')
    volume.crash()
    assert volume.order('choose', volume.original)

    def think_again():
        if ending == 'recorded':
            volume.mend()
        assert volume.order('choose', copy)

    def hook(name):
        if name == 'volume.mark_member':
            think_again()
            sim.hook = None
            if killed:
                sim.volumes.mark_member(copy.id, 'excluded')
                sim.kill()

    sim.hook = hook
    event = 'copy-chosen' if ending == 'recorded' else 'choice-dropped'
    volume.until(lambda: volume.events(event))
    volume.mend()
    volume.assert_healthy(2)
    assert sim.volumes.members()[copy.id].mark != 'excluded'
    sim.restart()
    volume.assert_healthy(2)
    assert [each.id for each in volume.copies] == [copy.id]


def test_a_choice_that_is_dropped_with_no_witness_left(sim, replicate):
    volume = replicate()
    (copy,) = volume.copies
    stop(volume)
    sim.volumes.refusal = 'over quota'
    assert volume.order('choose', copy)
    volume.until(lambda: not any(each.serving for each in volume.witnesses))
    sim.stores.destroy(copy.volume_id)
    volume.until(lambda: volume.events('choice-dropped'))
    sim.volumes.refusal = None
    volume.work()
    assert volume.health == 'unproven'
    assert volume.order('choose', volume.original)
    volume.assert_healthy(2)


def test_killed_between_the_marks_of_a_choice_and_its_commit(sim, replicate):
    volume = replicate('encrypt', 'replicate')
    old = volume.rotate_without('a')
    assert sim.all(db.kept_keys, key_ref=old, spent=True)
    volume.mend()
    sim.stores.shunned[volume.volume] = 'it is full'
    stop(volume)
    sim.stores.shunned.clear()
    choose_and_die(volume, volume.original)
    assert volume.copies[0].synced_at is None
    assert sim.all(db.kept_keys, key_ref=old, spent=False)
    assert volume.events('copy-chosen') == [{'copy': volume.volume}]


def test_killed_while_an_original_that_was_set_aside_is_chosen(sim, replicate):
    volume = replicate()
    sim.stores.down.add('a')
    volume.crash()
    assert volume.order('choose', volume.copies[0])
    volume.until(volume.write)
    volume.mend()
    stop(volume)
    assert volume.original.stage == 'aside'
    choose_and_die(volume, volume.original)
    assert volume.original.stage == 'active'
    volume.assert_healthy(2)
