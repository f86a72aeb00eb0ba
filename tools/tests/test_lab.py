"""What tools/lab refuses. The cloud tests show that the lab itself works."""

import os
import pathlib

import pytest

import harness

LAB = pathlib.Path(__file__).parent.parent / 'lab'


def lab(directory, *arguments):
    environment = os.environ | {'STORM_LAB': str(directory)}
    return harness.run(LAB, *arguments, env=environment, check=False)


@pytest.mark.parametrize(
    ('arguments', 'cause'),
    [
        ((), 'name a command'),
        (('sideways',), "no command is called 'sideways'"),
        (('up', '--network', 'flat'), "does not take '--network=flat'"),
        (('up', '--network'), "does not take '--network='"),
        (('down', 'now'), 'takes no argument'),
        (('exec',), 'name a command to run'),
        (('exec', 'true'), 'no lab is running'),
        (('restart', 'mariadb'), 'no lab is running'),
        (('image',), 'no lab is running'),
    ],
)
def test_a_mistake_is_named_before_any_work(tmp_path, arguments, cause):
    result = lab(tmp_path, *arguments)

    assert result.returncode == 1
    assert cause in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_directory_that_is_not_a_lab_is_left_alone(tmp_path):
    precious = tmp_path / 'data' / 'precious'
    precious.parent.mkdir()
    precious.touch()

    assert 'neither empty nor a lab' in lab(tmp_path, 'up').stderr
    assert lab(tmp_path, 'down').returncode == 0
    assert precious.exists()


def test_down_spares_a_process_that_took_over_the_id(tmp_path):
    with harness.Process(['sleep', '600'], tmp_path / 'output') as other:
        (tmp_path / 'lab.lock').touch()
        (tmp_path / 'init.pid').write_text(f'{other.pid} 1\n')

        assert lab(tmp_path, 'down').returncode == 0
        assert other.running
