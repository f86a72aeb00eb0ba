from storm import db


def test_an_incident_is_listed_and_shown(storm, attack):
    (row,) = storm.json('incident list --volume attached --state open')
    assert (row['ID'], row['Held'], row['Damaged']) == (attack.id, True, 3)
    assert '"signal": "random"' in storm(f'incident show {attack.id} -f value')
    assert '| random (3) ' in storm(f'incident show {attack.id}')
    clean = [row['Clean'] for row in storm.json('snapshot list')]
    assert clean == [True, True, False]


def test_the_names_of_damaged_files_stay_text(storm, attack):
    command = f'incident file list {attack.id}'
    assert '\x1b' not in storm(command)
    spelled = storm(f'{command} -f value -c Path').splitlines()
    assert spelled[:2] == ['/notes.txt', r'/caf\xe9']
    assert len(spelled) == 3 and spelled[2].isprintable()
    exact = [
        bytes.fromhex(row['Path Hex'] or '') or row['Path'].encode()
        for row in storm.json(command)
    ]
    assert exact == [file.path for file in attack.files]
    assert len(storm.json(f'{command} --limit 1')) == 1


def test_restore_says_what_it_restores(storm, attack):
    made = storm.json(f'incident restore {attack.id} --name new')
    assert made['volume_name'] == 'new'
    assert "to the new volume 'new'" in storm.said
    assert 'damaged' not in storm.said
    storm(f'incident restore {attack.id} --snapshot {attack.tainted.id}')
    assert 'may hold damaged files' in storm.said
    said = storm(f'incident restore {attack.id} --chain spare', status=1)
    assert 'choose a chain with --service encrypt' in said


def test_release_waits_for_the_box(storm, database, attack):
    release = f'incident release {attack.id} --wait --wait-timeout 1'
    assert 'still holding writes' in storm(release, status=1)
    with database.write() as tx:
        db.incidents.update(tx, attack.id, held=False)
    storm(release)
    delete = f'snapshot delete {attack.clean.id}'
    assert 'dismiss that first' in storm(delete, status=1)
    storm(f'incident dismiss {attack.id}')
    storm(delete)


def test_a_snapshot_is_restored_by_itself(storm, attack):
    made = storm.json(f'snapshot restore {attack.older.id} --name new')
    assert made['volume_name'] == 'new'
    said = storm(f'snapshot restore {attack.older.id} --chain spare', status=1)
    assert 'choose a chain with --service encrypt' in said
