"""What ``volume list`` reads in a database of any age."""

import contextlib
import json
import sqlite3

from storm.cmd import standalone
from storm.standalone import volumes
from storm.standalone.layout import Layout


def test_a_clones_handle_says_where_its_data_is(tmp_path, capsys):
    def listed(*options):
        standalone.main(['volume', 'list', f'--state={tmp_path}', *options])
        return capsys.readouterr().out

    def run(script):
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.executescript(script)

    path = tmp_path / 'storm.db'
    catalogue = volumes.Volumes(Layout(tmp_path))
    data, trial = (catalogue.create(n, 512).id for n in ('data', 'trial'))
    run(
        'CREATE TABLE bindings (id, volume_id);'
        f"INSERT INTO bindings VALUES (1, '{data}'), (2, '{trial}')"
    )
    assert 'NOTE' not in listed()
    run(
        'ALTER TABLE bindings ADD store_binding_id;'
        'UPDATE bindings SET store_binding_id = 1 WHERE id = 2'
    )
    assert listed().endswith('a clone; its data is in data\n')
    rows = json.loads(listed('--json'))
    assert [row['clone_in'] for row in rows] == [None, data]
    path.write_bytes(b'damaged' * 1000)
    assert trial in listed()
