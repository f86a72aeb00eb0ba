import concurrent.futures
import pathlib
import socket
import tempfile

import pytest

from storm.agent.middlebox import control
from storm.agent.middlebox import headers


def test_a_stalled_volume_delays_no_other_backup(tmp_path):
    with (
        tempfile.TemporaryDirectory(dir='/dev/shm') as stalled,
        socket.create_server(
            f'{stalled}/control', family=socket.AF_UNIX
        ) as relay,
        concurrent.futures.ThreadPoolExecutor() as pool,
    ):
        slow = pool.submit(headers.Backups(pathlib.Path(stalled)).take)
        with relay.accept()[0]:
            with pytest.raises(control.ControlError, match='no answer'):
                headers.Backups(tmp_path).take()
            assert not slow.done()
