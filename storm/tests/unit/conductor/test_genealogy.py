import dataclasses

from storm import model
from storm.conductor import genealogy
from storm.model import SnapshotState
from storm.rpc import box

FIRST = model.Binding(project_id='p', chain_id='c', volume_id='v', key_ref='k')
CLONE = dataclasses.replace(
    FIRST,
    id=model.new_id(),
    volume_id='handle',
    store_binding_id=FIRST.id,
    key_ref='own',
    version_size=8192,
)
FAMILY = genealogy.Family(first=FIRST, clones=[CLONE], keyed=True)


def record(state='ready', **fields):
    return model.Snapshot(
        **{'store_binding_id': FIRST.id, **fields},
        project_id='p',
        chain_id='c',
        binding_id=FIRST.id,
        volume_id='v',
        kind=model.SnapshotKind.STORE,
        state=SnapshotState(state),
    )


def snapshot(name, **fields):
    return box.Version(name=name, kind=box.VersionKind.SNAPSHOT, **fields)


def volume(name, **fields):
    return box.Version(name=name, kind=box.VersionKind.VOLUME, **fields)


def survey(records, *versions, free=True):
    tree = box.Versions(versions=(volume('main'), *versions))
    right = genealogy.snapshots(FAMILY, records, tree, lambda _: free)
    again = genealogy.snapshots(FAMILY, right, tree, lambda _: False)
    assert again == right
    return right


def test_only_a_record_that_claims_a_version_is_lost_with_it():
    waiting = [record(state) for state in ('creating', 'failed', 'deleting')]
    assert survey([record(), *waiting]) == waiting


def test_what_is_found_is_the_tenants_and_never_clean():
    ours = model.new_id()
    named, of_clone = survey(
        [],
        snapshot('monday', time_ms=2**47),
        snapshot(ours, parent='monday', origin=CLONE.id, size=4096),
    )
    assert (named.name, named.version) == ('monday', 'monday')
    assert named.created_at == FAMILY.now
    assert (of_clone.id, of_clone.parent_id) == (ours, named.id)
    assert (of_clone.binding_id, of_clone.key_ref) == (CLONE.id, 'own')
    assert all(e.manual and e.found and not e.clean for e in (named, of_clone))


def test_a_copy_of_a_store_leaves_its_source_the_ids():
    name = model.new_id()
    (found,) = survey([], snapshot(name), free=False)
    assert found.version == name != found.id


def test_a_clone_with_no_binding_is_snapshotted_while_it_exists():
    (planned,) = survey([], volume(CLONE.id), volume('trial'))
    assert (planned.stray, planned.state) == ('trial', 'creating')
    assert survey([planned]) == []


def test_a_record_comes_back_only_with_its_version():
    kept, gone = (record(store_binding_id=None, name=n) for n in 'ab')
    (back,) = survey([kept, gone], snapshot(kept.id))
    assert back == dataclasses.replace(kept, store_binding_id=FIRST.id)


def test_the_tree_undoes_no_order():
    rolling = dataclasses.replace(FIRST, rollback_snapshot_id='s')
    family = dataclasses.replace(FAMILY, first=rolling)
    tree = box.Versions(
        versions=(
            volume('main', generation=1),
            volume(CLONE.id, generation=3, size=4096),
        )
    )
    (_, first), (_, clone) = genealogy.volumes(family, [], tree)
    assert 'rollbacks' not in first
    assert (clone['rollbacks'], clone['version_size']) == (3, 8192)
