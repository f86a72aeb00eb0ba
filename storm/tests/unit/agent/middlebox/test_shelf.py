import os

import pytest

from storm.agent.middlebox import journal
from storm.agent.middlebox import plugins
from storm.agent.middlebox import relay

NOBODY = 65534


@pytest.mark.parametrize(
    'directory_mode, file_mode, owner, cause',
    [
        (0o700, 0o600, 0, None),
        (0o775, 0o664, NOBODY, None),
        (0o1777, 0o644, 0, None),
        (0o1777, 0o644, NOBODY, 'could replace'),
        (0o777, 0o644, 0, 'could replace'),
        (0o755, 0o666, 0, 'could change'),
    ],
)
@pytest.mark.parametrize('name', ['shared/plugin.so', 'link'])
def test_a_file_that_any_user_could_plant_is_not_run(
    tmp_path, name, directory_mode, file_mode, owner, cause
):
    path = tmp_path / 'shared' / 'plugin.so'
    path.parent.mkdir()
    path.parent.chmod(directory_mode)
    path.touch()
    path.chmod(file_mode)
    os.chown(path, owner, owner)
    (tmp_path / 'link').symlink_to('shared/plugin.so')
    program = relay.Program('false', 1 << 30)
    shelf = plugins.Shelf(program, tmp_path, journal.Journal(tmp_path))
    with pytest.raises(plugins.Unusable, match=cause or 'exited with 1'):
        shelf.describe(str(tmp_path / name))
