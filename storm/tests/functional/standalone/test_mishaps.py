"""Files that go missing, a disk that fills, and a database that is lost."""

import contextlib
import os
import pathlib
import re
import shutil
import subprocess
import sys

import pytest

import harness
from storm import client
from storm.standalone import volumes
from storm.standalone.layout import Layout

WRITE, READ = 'write -P 7 0 1M', 'read -P 7 0 1M'


def degraded(storm):
    status = storm.status()
    assert status['state'] == 'degraded'
    return status['reason']


def fill(directory):
    with (
        open(directory / 'filler', 'ab', buffering=0) as filler,
        contextlib.suppress(OSError),
    ):
        while True:
            filler.write(bytes(4096))


def test_the_last_copy_of_a_volume_is_not_dropped(new_instance):
    storm = new_instance()
    storm('up')
    storm.create('disk')
    url = storm.attach('disk')
    path = storm.state / 'volumes/disk.img'
    aside = path.with_suffix('.old')

    path.rename(aside)
    assert f'go to {aside}' in degraded(storm)
    shutil.copy(aside, path)
    assert f'go to {aside}' in degraded(storm)
    aside.rename(path)
    assert storm.status()['state'] == 'up'

    shutil.copy(path, aside).rename(path)
    assert storm.io(url, WRITE)
    reason = degraded(storm)
    assert f'{path} was deleted or replaced' in reason
    assert reason in storm.refusal('down')
    assert reason in storm.refusal('detach', 'disk')
    handle = re.search(r'/proc/\S+', reason)[0]
    harness.run('cp', '--sparse=always', handle, path)
    storm('down', '--force')
    storm('up')
    assert storm.io(url, READ)

    # Once tgtd has let go there is nothing to save.
    path.unlink()
    storm.kill('tgtd')
    assert f'{path} is missing' in degraded(storm)
    storm('down')


def test_the_last_copy_of_a_key_is_not_dropped(storm):
    volume_id = storm.create('keyed')
    binding = storm.bind(storm.chain('keyed', 'encrypt'), 'keyed')
    path = pathlib.Path(*storm.volumes()['keyed']['key_files'])
    assert path.stem == binding['key_ref']
    key = path.read_text()

    path.write_text('another')
    assert f'{path} has changed' in storm.refusal('down')
    assert 'move it away' in storm.refusal('volume', 'restore-key', 'keyed')
    path.unlink()
    assert f'restore-key {volume_id}' in degraded(storm)
    assert f'{path} is missing' in storm.refusal('down')
    storm('volume', 'restore-key', volume_id)
    assert path.read_text() == key
    assert storm.status()['state'] == 'up'


def test_kept_data_is_marked_and_its_key_named(storm):
    storm.create('kept')
    chain = storm.chain('kept', 'encrypt')
    binding = storm.bind(chain, 'kept')
    assert storm('attach', 'kept').stderr == ''
    storm('detach', 'kept')
    storm.unbind(binding, 'keep')
    key = str(storm.state / f'keys/{binding["key_ref"]}.key')
    assert re.search(
        f'available,encrypted .* {key}', storm('volume', 'list').stdout
    )
    result = storm('attach', 'kept')
    assert re.fullmatch(r'iscsi://\S+\n', result.stdout)
    assert 'holds encrypted data' in result.stderr
    storm('detach', 'kept')
    assert key in storm('volume', 'delete', 'kept').stderr

    storm.api().chains.delete(chain['id'])
    storm.api().chains.wait_deleted(chain['id'], 120)
    run = Layout(storm.state).run
    boxes = len(storm.pids('box-agent'))
    for pattern in 'mb-*.lock', 'programs/box-agent-*.lock':
        assert len(list(run.glob(pattern))) == boxes


def test_a_volume_outlives_the_database(new_instance):
    storm = new_instance()
    storm('up')
    storm.create('disk')
    storm.bind(storm.chain('vault', 'encrypt'), 'disk')
    assert storm.io(storm.attach('disk'), WRITE)
    storm('down')
    for path in storm.state.glob('storm.db*'):
        path.unlink()
    (key,) = storm.volumes()['disk']['key_files']

    storm('up')
    assert 'detach disk' in storm.refusal('attach', 'disk')
    api, chain = storm.api(), storm.chain('vault', 'encrypt')
    with pytest.raises(client.errors.Failed, match='detach disk'):
        storm.bind(chain, 'disk')
    assert 'is waiting' in storm.refusal('detach', 'disk')
    storm.unbind(api.bindings.find_by_volume('disk'))
    assert f'--adopt --key-file {key}' in storm('detach', 'disk').stderr
    binding = api.bindings.create(
        chain['id'],
        'disk',
        adopt=True,
        passphrase=pathlib.Path(key).read_bytes(),
    )
    api.bindings.wait(binding['id'], 120)
    assert storm.io(storm.attach('disk'), READ)


def test_a_full_disk_is_named_and_volumes_can_go(new_instance):
    storm = new_instance()
    storm.state.mkdir()
    harness.run('mount', '-t', 'tmpfs', '-o', 'size=16m', 'x', storm.state)
    try:
        storm('up')
        for name in 'one', 'two', 'direct', 'bound':
            storm.create(name)
        storm.attach('direct')
        binding = storm.bind(storm.chain('chain'), 'bound')

        fill(storm.state)
        assert 'No space left' in degraded(storm)
        refusal = storm.refusal('volume', 'create', 'new', '--size', '1M')
        assert f'cannot write to {storm.state}' in refusal
        storm('detach', 'direct')
        storm('volume', 'delete', 'direct')
        storm('volume', 'delete', 'one')
        storm('down')
        # Now only the database knows of the binding.
        volumes.Volumes(Layout(storm.state)).release('bound', binding['id'])

        fill(storm.state)
        assert 'No space left' in storm.refusal('up')
        assert 'bound' in storm.refusal('volume', 'delete', 'bound')
        storm('volume', 'delete', 'two')
        assert list(storm.volumes()) == ['bound']
        assert os.listdir(storm.state / 'volumes') == ['bound.img']
    finally:
        storm('down', '--force')
        harness.run('umount', '--lazy', storm.state)


def test_env_unsets_only_what_is_in_the_way(storm):
    clean = {k: v for k, v in os.environ.items() if not k.startswith('OS_')}
    exports = storm('env', env=clean).stdout
    assert re.fullmatch('(export .*\n)+', exports)
    names = 'OS_CLOUD', 'OS_USER_DOMAIN_NAME', 'OS_TOKEN', 'OS_REGION_NAME'
    assert storm('env', env=clean | dict.fromkeys(names, 'x')).stdout == (
        f'unset OS_CLOUD\nunset OS_USER_DOMAIN_NAME\n{exports}'
    )


def test_down_says_when_nothing_runs(new_instance):
    assert 'was not running' in new_instance()('down').stderr


def test_a_reader_may_stop_early(storm):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as closed:
        result = subprocess.run(
            [
                *(sys.executable, '-m', 'storm.cmd.standalone', 'status'),
                *('--state', storm.state),
            ],
            stdout=closed,
            stderr=subprocess.PIPE,
        )
    assert result.stderr == b''
