"""binding import and export, with the conductor's part played by a script."""

import re

import pytest

from storm import db
from storm import model

DONE = {
    'phase': model.Phase.DONE,
    'provisioning_status': model.ProvisioningStatus.ACTIVE,
}


def copying(mebibytes):
    return {
        'phase': model.Phase.COPYING,
        'bytes_done': mebibytes << 20,
        'bytes_total': 100 << 20,
    }


@pytest.fixture
def script(database, world, monkeypatch):
    """Each pause of a wait lasts a minute, and brings the next change."""
    changes = []

    class Clock:
        now = 0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += 60
            change = changes.pop(0) if changes else {}
            if change is KeyboardInterrupt:
                raise change
            with database.write() as tx:
                (conversion,) = db.conversions.list(tx)
                db.conversions.update(tx, conversion.id, **change)

    monkeypatch.setattr('storm.client.waiting.time', Clock())
    return changes


def test_an_import_tells_its_progress_and_outcome(storm, api, script):
    script += [*map(copying, range(0, 100, 5)), DONE]

    shown = storm.json('binding import vault old --name new --type t --wait')

    assert (shown['phase'], shown['volume_id']) == ('done', 'new-id')
    assert api.volumes.made['new-id']['volume_type'] == 't'
    assert 'copying: 50% (50 of 100 MiB)\n' in storm.said
    assert storm.said.splitlines()[-2:] == [
        "The copy, volume 'new' (new-id), is in the chain.",
        "The source, volume 'old' (old-id), is plain, and in no chain. It is "
        'kept, unchanged, until you delete it.',
    ]


def test_an_export_names_its_volumes_safely(storm, script):
    script.append(DONE)
    storm('binding export idle --wait --name', 'é\u202e')
    assert r"The copy, volume 'é\u202e' (é\u202e-id), is plain" in storm.said
    assert "The source, volume 'idle' (idle-id), is in the" in storm.said


@pytest.mark.parametrize(
    ('ending', 'status'), [(KeyboardInterrupt, 130), ({}, 1)]
)
def test_a_wait_that_ends_can_be_taken_up(storm, script, ending, status):
    script += [copying(10), ending]
    said = storm('binding import vault old --wait', status=status)
    (again,) = re.findall(
        'goes on. To wait for it: openstack storm (.*)', said
    )
    assert ('is still copying' in said) == (status == 1)

    script.append(DONE)
    assert storm.json(again)['phase'] == 'done'
    assert 'It is kept' in storm.said


@pytest.mark.parametrize('command', ['import vault old', 'export idle'])
def test_a_repeat_joins_and_makes_no_volume(storm, api, script, command):
    first = storm.json(f'binding {command}')
    storm(f'binding {command} --name other', status=1)

    script.append(DONE)
    assert storm.json(f'binding {command} --wait')['id'] == first['id']
    assert 'already under way' in storm.said
    assert len(api.volumes.made) == 1


def test_a_failed_import_can_be_given_up(storm, script):
    error = model.ProvisioningStatus.ERROR
    script.append({'provisioning_status': error, 'status_reason': 'bad disk'})
    said = storm('binding import vault old --wait', status=1)
    assert 'ERROR: bad disk' in said
    assert "volume 'old' (old-id), has not been changed" in said
    (listed,) = storm.json('conversion list --chain vault')
    assert listed['Plain Volume Name'] == 'old'

    storm(*re.findall('To give up: openstack storm (.*)', said))

    assert "'old-imported' (old-imported-id), is incomplete" in storm.said
    assert storm.json('conversion show', listed['ID'])['deleting']


def test_refusals_name_their_cause(storm, world):
    for command, cause in (
        ('import vault in-use', 'detach it first'),
        ('import vault idle', 'already in a chain'),
        ('import vault missing', 'no volume'),
        ('export attached', 'detach it first'),
        ('export unbound', 'in no chain'),
    ):
        assert cause in storm(f'binding {command}', status=1)
