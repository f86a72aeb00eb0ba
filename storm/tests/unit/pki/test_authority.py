from concurrent import futures

from storm.pki import authority


def test_conductors_that_start_together_agree_on_one_authority(tmp_path):
    with futures.ThreadPoolExecutor(4) as pool:
        made = list(pool.map(authority.Authority, [tmp_path / 'pki'] * 4))
    made.append(authority.Authority(tmp_path / 'pki'))
    assert len({each.certificate for each in made}) == 1


def test_the_private_keys_stay_private(tmp_path):
    made = authority.Authority(tmp_path / 'pki')
    assert 'PRIVATE' not in made.certificate
    modes = {p.name: p.stat().st_mode & 0o777 for p in tmp_path.rglob('*')}
    assert modes == {
        'pki': 0o700,
        'authority.pem': 0o600,
        'conductor.pem': 0o600,
    }
