"""Tempest runs the plugin against the lab."""

import re

import harness
import storm_tempest_plugin

PLUGIN = storm_tempest_plugin.__name__


def test_the_plugin_passes(tmp_path):
    result = harness.run(
        *('tempest', 'run', '--config-file=/etc/tempest/tempest.conf'),
        *(f'--regex=^{PLUGIN}', '--concurrency=2'),
        cwd=tmp_path,
        check=False,
        timeout=1100,
    )

    assert result.returncode == 0, result.stdout + result.stderr
    assert ' - Skipped: 0\n' in result.stdout
    passed = re.findall(
        rf'{PLUGIN}\.tests\.(\w+)\..* ok$', result.stdout, re.M
    )
    assert set(passed) == {'api', 'scenario'}
