"""A recovery kit finds the current copy, with no StorM running."""

import random

import harness
from storm.osc import instructions
from storm.tests import kits

ROLES = {'a': 'original', 'b': 'copy', 'x': 'witness', 'y': 'witness'}


def test_the_commands_pass_over_a_stale_original(tmp_path):
    members = [
        {
            'role': role,
            'volume_id': name,
            'volume_name': f'{name}\n    exit 1',
            'state': 'in-sync',
            'partial': False,
        }
        for name, role in ROLES.items()
    ]
    kit = {
        'volume': {'id': 'a', 'name': 'disk'},
        'replication': {'members': members},
    }
    text = instructions.compose(kit, None, tmp_path, None)
    (tmp_path / 'README.txt').write_text(text)
    assert 'storm_allow_stale=true a' in kits.commands(tmp_path, 'In a cloud')
    latest = random.Random(1).randbytes(harness.MIB)

    with harness.private_network(), harness.Tgtd(tmp_path) as tgtd:
        a, b, x, y, out = (
            tgtd.add_target(name, harness.MIB) for name in (*ROLES, 'out')
        )
        b.path.write_bytes(latest)
        service = (
            f'--service=replicate,name=a,replica={b.url}#b,'
            f'witness={x.url}#x,witness={y.url}#y'
        )
        harness.run_relay('--choose', 'b', service, a.url)
        urls = {
            'url': a.url,
            'out': out.url,
            'copy1': b.url,
            'witness2': x.url,
            'witness3': y.url,
        }
        kits.follow(tmp_path, tmp_path / 'work', 'current', corrections=urls)
        assert out.path.read_bytes() == latest != a.path.read_bytes()
