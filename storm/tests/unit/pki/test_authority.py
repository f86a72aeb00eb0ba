from concurrent import futures
import datetime

import pytest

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
    assert modes == {'pki': 0o700, 'authority.pem': 0o600}


@pytest.mark.parametrize(
    'days_left, due',
    [(-1, True), (9.9, True), (10.1, False), (30.5, False), (7000, True)],
)
def test_when_a_certificate_is_due(tmp_path, days_left, due):
    now = datetime.datetime.now(datetime.UTC)
    expiry = now + datetime.timedelta(days=days_left)
    assert authority.Authority(tmp_path).is_due(expiry) == due


def test_a_conductor_renews_its_own_certificate_in_time(tmp_path, monkeypatch):
    pki = authority.Authority(tmp_path)
    first, began = pki.conductor_context(), authority._now()
    for days, renewed in (19, False), (21, True):
        now = began + datetime.timedelta(days=days)
        monkeypatch.setattr(authority, '_now', lambda now=now: now)
        assert (pki.conductor_context() is not first) == renewed
    assert pki.conductor_context() is pki.conductor_context()
