import random

from storm import model
from storm.conductor import keyring


def binding(volume_id, dice):
    key_ref, other_key_ref = dice.sample([None, None, *'abcd'], 2)
    return model.Binding(
        project_id='p',
        chain_id='chain',
        volume_id=volume_id,
        format_state=dice.choice(list(model.FormatState)),
        key_ref=key_ref,
        other_key_ref=other_key_ref,
    )


def test_no_key_is_destroyed_that_is_needed_and_none_is_mislaid():
    dice = random.Random(1)
    for _ in range(1000):
        leaving, staying = binding('ours', dice), binding('theirs', dice)
        kept = [
            keyring.record(owner, key_ref)
            for owner in (leaving, staying)
            for key_ref in dice.sample('abcd', dice.randrange(3))
        ]
        worthless, may_destroy = dice.random() < 0.5, dice.random() < 0.5

        bequest = keyring.bequeath(
            leaving,
            kept,
            [leaving, staying],
            worthless=worthless,
            may_destroy=may_destroy,
        )

        ours = {k.key_ref for k in kept if k.volume_id == 'ours'}
        theirs = {k.key_ref for k in kept if k.volume_id == 'theirs'}
        theirs.update(staying.key_refs)
        recorded = {k.key_ref for k in bequest.keep} | (ours - bequest.forget)
        assert not bequest.destroy & (theirs | recorded)
        assert may_destroy or not (bequest.destroy or bequest.forget)
        assert ours.union(leaving.key_refs) <= (
            recorded | theirs | bequest.destroy
        )
        if not worthless:
            used = leaving.key_refs if leaving.format_state.touched else ()
            spent = {k.key_ref for k in bequest.keep if k.spent}
            assert ours.union(used) <= recorded - spent
