"""tools/demo, the first thing that a newcomer runs."""

import os
import pathlib
import re

import pytest

import harness
from storm.tests.system import instance


def run_demo(*options):
    """Return what it printed, and the directory that it worked in."""
    demo = instance.CHECKOUT / 'tools' / 'demo'
    # Compiling, of C and of Python, would take most of the time.
    quick = os.environ | {'CFLAGS': '-O0', 'PIP_COMPILE': 'false'}
    result = harness.run(demo, *options, env=quick, timeout=900)
    work = re.search(r'--state (\S+)/state', result.stderr)[1]
    return result.stdout, pathlib.Path(work)


def test_it_does_the_main_job_and_cleans_up():
    printed, work = run_demo()

    assert re.search(r'All [1-9]\d+ files are equal', printed)
    assert re.search(r'found in the stored file: 0$', printed, re.MULTILINE)
    assert re.search(r'alert .*/payroll/salaries\.csv', printed)
    assert len(re.findall(r'(read|write) +\d+ MiB/s', printed)) == 2
    assert not work.exists()
    assert str(work) not in pathlib.Path('/proc/mounts').read_text()


@pytest.mark.thorough
def test_the_advice_after_keep_works():
    printed, work = run_demo('--keep')
    *play, remove = re.findall(r'^  (.*)', printed.split('To play')[1], re.M)

    try:
        played = harness.run('bash', '-ec', '\n'.join(play)).stdout
    finally:
        activate = play[0]
        harness.run('bash', '-ec', f'{activate}\n{remove}')

    assert '53 ef' in played  # The magic number in ext4's superblock.
    assert not work.exists()
