import random

import pytest

from storm.model import errors
from storm.standalone import urls

IQN = 'iqn.2001-04.com.example:disk.1'


@pytest.mark.parametrize(
    ('typed', 'shown'),
    [
        (f'iscsi://array/{IQN}/0', f'iscsi://array:3260/{IQN}/0'),
        (f' ISCSI://Array:1/{IQN}/01\r\n', f'iscsi://array:1/{IQN}/1'),
        (f'iscsi://[0::1]/{IQN}/2', f'iscsi://[::1]:3260/{IQN}/2'),
        (
            f'iscsi://[FE80::1%Lan]:1/{IQN}/2',
            f'iscsi://[fe80::1%Lan]:1/{IQN}/2',
        ),
        (f'iscsi://me@corp%s@_h/{IQN}/3', f'iscsi://me@corp@_h:3260/{IQN}/3'),
        (f'iscsi://me%a@b/c%d@h:5/{IQN}/3', f'iscsi://me@h:5/{IQN}/3'),
    ],
)
def test_urls_as_people_type_them(typed, shown):
    assert str(urls.Url.parse(typed)) == shown


@pytest.mark.parametrize(
    'rest',
    [
        '',
        'host',
        f'host/{IQN}',
        f'host/{IQN}/1/2',
        f'host/{IQN}/-1',
        f'host/{IQN}/16384',
        f'host/{IQN}/1?target_user=x',
        f'host:0/{IQN}/1',
        f'host:65536/{IQN}/1',
        f'3260/{IQN}/1',
        f'[fe80::1%]/{IQN}/1',
        f'-host/{IQN}/1',
        f'[1.2]/{IQN}/1',
        f'host/{IQN}\x1b/1',
        f'host/{IQN}/{"1" * 5000}',
    ],
    ids=lambda rest: rest[:60],
)
def test_a_bad_url_is_refused_without_showing_its_secret(rest):
    with pytest.raises(errors.Invalid, match='the form is') as refusal:
        urls.Url.parse(f'iscsi://me%hunter2@{rest}')
    assert 'hunter2' not in str(refusal.value)


def test_any_secret_survives_the_url():
    dice = random.Random(1)
    for _ in range(300):
        secret = ''.join(dice.choices('aZ9@%/:[]?# ', k=dice.randint(12, 16)))
        url = urls.Url(host='::1', iqn=IQN, lun=1, user='me', secret=secret)
        assert urls.Url.parse(url.with_secret()) == url
        assert secret not in f'{url} {url!r}'


@pytest.mark.parametrize('secret', ['plain', 'a/b', 'a@b', 'a%b'])
def test_a_secret_that_libiscsi_would_misread_is_noticed(secret):
    url = urls.Url(host='h', iqn='iqn.x', lun=1, user='u', secret=secret)
    assert url.suits_libiscsi() == (secret == 'plain')
