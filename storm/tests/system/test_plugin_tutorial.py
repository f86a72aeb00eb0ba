"""The plugin tutorial, typed in as it stands, outside the checkout."""

import sys

import harness
from storm.tests import manual

TUTORIAL = manual.Page('contributor/plugin')


def test_the_tutorial(tmp_path):
    folder, state = tmp_path / 'mine', tmp_path / 'state'
    folder.mkdir()
    [source] = TUTORIAL.blocks('c')
    (folder / 'protect.c').write_text(source)
    environment = {
        'HOME': str(tmp_path),
        'PATH': f'{sys.prefix}/bin:/usr/sbin:/usr/bin:/sbin:/bin',
        'VIRTUAL_ENV': sys.prefix,
    }

    with (
        harness.private_network(),
        manual.terminal(folder, environment) as terminal,
    ):
        terminal.type(
            'storm-standalone() '
            f'{{ command storm-standalone "$@" --state={state}; }}'
        )
        try:
            for step in TUTORIAL.steps():
                terminal.follow(step)
        finally:
            terminal.type('kill $(jobs -p); storm-standalone down')

    stored = (state / 'volumes/disk.img').read_bytes()
    assert stored[2 * harness.MIB :][:4096] == b'\7' * 4096
    assert stored[:4096] == stored[harness.MIB :][:4096] == bytes(4096)
