"""binding stats ... and gateway list"""

from storm.model import steering
from storm.rpc import box
from storm.rpc.steering import Gateway


def test_statistics_are_averaged_or_listed(storm, api, world):
    api.hints.samples[world.middlebox.id] = [
        box.Sample(age_ms=age * 1000, length_ms=10_000, writes=writes)
        for age, writes in [(1800, 600), (10, 100), (0, 200)]
    ]
    assert storm.json('binding stats show attached')['write_iops'] == 15
    whole = storm.json('binding stats show attached --since 1h')
    assert (whole['write_iops'], whole['seconds']) == (30, 30)
    rows = storm('binding stats list attached -f value').splitlines()
    assert [row.split()[2] for row in rows] == ['10.0', '20.0']

    api.hints.samples[world.middlebox.id] = []
    assert 'try again' in storm('binding stats show attached', status=1)
    api.hints.samples[world.middlebox.id] = None
    assert 'too old' in storm('binding stats list attached', status=1)


def test_an_admin_lists_the_gateways(storm, api, world, monkeypatch):
    report = steering.Report(chain_id=world.chain.id, generation=1, error='no')
    api.hints.gateways = [Gateway(host='gateway-1', reports=(report,))]
    assert 'policy' in storm('gateway list', status=1)
    monkeypatch.setenv('OS_TOKEN', 'admin')
    (row,) = storm.json('gateway list --long')
    assert (row['Host'], row['Alive']) == ('gateway-1', True)
    assert row['Errors'] == [f'{world.chain.id}: no']
    assert f'vault ({world.chain.id})' in storm('gateway list --long')
