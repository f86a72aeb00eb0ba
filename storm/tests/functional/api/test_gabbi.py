"""Runs each file of gabbits/ against an API of its own."""

import pathlib
import unittest

from gabbi import driver
import pytest

GABBITS = pathlib.Path(__file__).with_name('gabbits')


@pytest.mark.parametrize(
    'name', sorted(path.name for path in GABBITS.glob('*.yaml'))
)
def test_gabbit(name, api, world, tmp_path, monkeypatch):
    for key, record in vars(world).items():
        monkeypatch.setenv(key.upper(), record.id)
    (tmp_path / name).symlink_to(GABBITS / name)
    suite = driver.build_tests(
        str(tmp_path), unittest.TestLoader(), url=api.url
    )
    result = suite.run(unittest.TestResult())
    faults = result.errors + result.failures + result.skipped
    assert not faults, '\n'.join(f'{test}: {why}' for test, why in faults)
    assert result.testsRun == suite.countTestCases() > 0
