"""Members and back ends, short of their exports."""

import dataclasses
import itertools
import shutil
from unittest import mock
import uuid

import pytest

from storm.common import files
from storm.drivers.volume import MemberSpec
from storm.model import errors
from storm.standalone import backends
from storm.standalone import members
from storm.standalone import volumes
from storm.standalone.layout import Layout

SIZE = 1 << 20


class Site:
    def __init__(self, root):
        self.root = root
        layout = Layout(root / 'state')
        self.volumes = volumes.Volumes(layout)
        self.backends = backends.Backends(layout)
        self.members = members.Members(layout, mock.Mock())
        self.original = self.volumes.create('disk', SIZE)
        for name in 'ab':
            (root / name).mkdir()
            self.backends.add(name, root / name)

    def spec(self, **fields):
        return MemberSpec(
            tag=str(uuid.uuid4()),
            project_id='p',
            original_id=self.original.id,
            role='copy',
            **fields,
        )

    def make(self, **fields):
        return self.members.make(self.spec(**fields))

    def images(self):
        return {path.name for path in self.root.rglob('*.img')}


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_copies_are_spread_as_far_as_they_can_be(site):
    used = ['default']
    for _ in range(5):
        used.append(site.volumes.backend(site.make(apart_from=used)))
    assert sorted(used[:3]) == sorted(used[3:]) == ['a', 'b', 'default']
    witness = site.make(size=4096, beside='b', apart_from=['b'])
    assert site.volumes.backend(witness) == 'b'
    assert (site.root / f'b/{witness.name}.img').stat().st_size == 4096


def test_a_member_cannot_be_taken_until_it_is_released(site):
    copy = site.make(beside='a')
    for misuse in (
        lambda: site.volumes.claim(copy.id, None),
        lambda: site.volumes.claim(copy.id, 'another'),
        lambda: site.volumes.delete(copy.name),
    ):
        with pytest.raises(errors.VolumeBound, match='is a copy of'):
            misuse()
    site.members.mark(copy.member.tag, 'chosen')
    assert site.volumes.members_of(site.original.id)[0].member.mark == 'chosen'
    for _ in range(2):
        site.members.release(copy.member.tag, 'current')
        site.members.delete(copy.member.tag)
    assert site.volumes.get(copy.id).note == 'current'
    site.volumes.delete(copy.id)
    assert site.images() == {'disk.img'}


class Killed(BaseException):
    pass


@pytest.mark.parametrize('resumed', [True, False])
def test_a_crash_at_any_step_leaks_nothing(site, resumed):
    for survived in itertools.count():
        spec = site.spec(beside='a')
        fate = [None] * survived + [Killed]
        try:
            with mock.patch.object(files, 'sync_directory', side_effect=fate):
                site.members.make(spec)
            break
        except Killed:
            if resumed:
                assert site.volumes.size(site.members.make(spec)) == SIZE
                assert len(site.volumes.all()) == 2
        finally:
            site.members.delete(spec.tag)
        assert site.images() == {'disk.img'}
    assert survived >= 4


def test_a_disk_that_is_away_is_avoided_and_cleaned_later(site):
    copy = site.make(beside='a')
    (site.root / 'a').rename(site.root / 'unmounted')
    (site.root / 'a').mkdir()
    assert site.members.loss(copy) is None
    site.members.delete(copy.member.tag)
    other = site.make(beside='a', apart_from=['default'])
    assert site.volumes.backend(other) == 'b'
    with pytest.raises(errors.Conflict, match='is away'):
        site.volumes.create('new', SIZE, 'a')

    (site.root / 'unmounted').rename(site.root / 'a')
    site.backends.sweep()
    assert site.images() == {'disk.img', f'{other.name}.img'}


def test_a_lost_file_is_never_made_again(site):
    spec = site.spec(beside='a')
    site.volumes.path(site.members.make(spec)).resolve().unlink()
    assert 'was deleted' in site.members.loss(site.members.make(spec))


def test_a_copy_can_be_made_after_the_original_is_lost(site):
    site.make()
    site.make(size=2 * SIZE)
    site.volumes.path(site.original).unlink()
    assert site.volumes.size(site.make()) == SIZE


def test_bad_back_ends_are_refused(site, tmp_path):
    shutil.copytree(tmp_path / 'a', tmp_path / 'marked')
    for name, directory, cause in (
        ('a b', '.', 'cannot name'),
        ('default', '.', 'already exists'),
        ('c', 'missing', 'not a directory'),
        ('c', 'b/../a', 'already back end a'),
        ('c', 'state/volumes', 'already back end default'),
        ('c', 'marked', "another instance's"),
    ):
        with pytest.raises(errors.StormError, match=cause):
            site.backends.add(name, tmp_path / directory)
    assert len(site.backends.all()) == 3


def test_a_stray_file_on_a_back_end_is_left_alone(site):
    spec = site.spec(beside='a', apart_from=['default'])
    stray = site.root / f'a/{spec.name("disk")}.img'
    stray.write_text('data')
    assert site.volumes.backend(site.members.make(spec)) == 'b'
    site.members.delete(spec.tag)
    assert stray.read_text() == 'data'


def test_a_plain_volume_is_stored_as_the_last_release_reads_it(site):
    added = {f.name for f in dataclasses.fields(volumes.Volume)}
    added -= {'id', 'name', 'url', 'forwarder_port', 'claim', 'kept_keys'}
    assert not added & site.original.to_dict().keys()


def dispersed(site, count=2):
    specs = [
        dataclasses.replace(site.spec(), role='member') for _ in range(count)
    ]
    return [site.members.make(spec) for spec in specs]


def test_a_store_s_members_are_thin_and_found_again_from_any_of_them(site):
    first, second = dispersed(site)
    assert site.volumes.path(first).stat().st_blocks == 0
    assert site.volumes.is_dispersed(site.original)
    for each in first, second, site.make():
        site.members.release(each.member.tag, 'kept')
    assert not site.volumes.is_dispersed(site.original)

    def kept_with(volume):
        found = site.volumes.kept_with(site.volumes.get(volume.id))
        return {each.id for each in found}

    assert kept_with(site.original) == {first.id, second.id}
    assert kept_with(first) == {site.original.id, second.id}
    site.volumes.claim(second.id, 'another binding')
    assert kept_with(site.original) == {first.id}


def test_a_kept_member_is_taken_back_with_its_data_unless_it_is_in_use(site):
    (member,) = dispersed(site, 1)
    site.volumes.path(member).write_bytes(b'x' * SIZE)
    site.members.mark(member.member.tag, 'admitted')
    site.members.release(member.member.tag, 'kept')
    spec = dataclasses.replace(site.spec(), role='member')

    site.volumes.claim(member.id, None)
    with pytest.raises(errors.VolumeAttached):
        site.members.reclaim(spec, member.id)
    site.volumes.release(member.id, None)
    taken = site.members.reclaim(spec, member.id)

    assert site.members.reclaim(spec, member.id) == taken
    assert site.members.make(spec) == taken and taken.member.mark is None
    assert site.volumes.path(taken).read_bytes() == b'x' * SIZE
    assert not site.volumes.kept_with(site.original)
