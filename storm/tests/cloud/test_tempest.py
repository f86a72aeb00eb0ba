"""Tempest runs the plugin against the lab."""

import re

import pytest

import harness
import storm_tempest_plugin


@pytest.mark.parametrize(
    'kind', ['api', pytest.param('scenario', marks=pytest.mark.thorough)]
)
def test_the_plugin_passes(tmp_path, kind):
    package = f'{storm_tempest_plugin.__name__}.tests.{kind}'

    result = harness.run(
        *('tempest', 'run', '--config-file=/etc/tempest/tempest.conf'),
        *(f'--regex=^{package}', '--concurrency=1'),
        cwd=tmp_path,
        check=False,
        timeout=1100,
    )

    assert result.returncode == 0, result.stdout + result.stderr
    assert ' - Skipped: 0\n' in result.stdout
    assert re.search(rf'{package}\..* ok$', result.stdout, re.M)
