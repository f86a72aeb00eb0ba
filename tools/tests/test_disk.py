import concurrent.futures
import os
import pathlib
import signal

import pytest

import harness


@pytest.fixture
def tgtd(tmp_path):
    with harness.private_network(), harness.Tgtd(tmp_path) as daemon:
        yield daemon


@pytest.fixture(params=[False, True], ids=['serial', 'queued'])
def queued(request):
    return request.param


def test_files_reach_the_volume(tgtd, tmp_path, queued):
    volume = tgtd.add_target('disk', chap=('user', 'a-long-secret'))
    with harness.Disk(volume.url_with_secret, tmp_path, queued) as disk:
        disk.mkfs()
        (disk.mount() / 'note').write_text('hello')
        for number in range(300):
            (disk.root / str(number)).write_bytes(os.urandom(9000))
        outside = pathlib.Path(f'/proc/{os.getppid()}/mounts').read_text()
        assert str(tmp_path) not in outside
        disk.unmount()
    harness.run('e2fsck', '-fn', volume.path)
    stored = harness.run('debugfs', '-R', 'cat /note', volume.path)
    assert stored.stdout == 'hello'


def test_cleans_up_while_the_volume_does_not_answer(tgtd, tmp_path, queued):
    volume = tgtd.add_target('disk')
    with concurrent.futures.ThreadPoolExecutor() as pool:
        with harness.Disk(volume.url, tmp_path, queued) as disk:
            disk.mkfs()
            with (disk.mount() / 'note').open('wb', buffering=0) as note:
                note.write(b'hello')
                descriptor = os.dup(note.fileno())
            tgtd.process.signal(signal.SIGSTOP)
            stuck = pool.submit(os.fsync, descriptor)
        assert isinstance(stuck.exception(), OSError)
    os.close(descriptor)
    harness.wait_for(
        lambda: (
            str(disk.path.parent.name) not in harness.run('losetup').stdout
        ),
        'the loop device is free',
    )
    assert not list(disk.root.iterdir())
