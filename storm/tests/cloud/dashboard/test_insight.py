"""A chain with a cache, and what the dashboard and the CLI show of it."""

import pytest

from cloudlab import layout
from storm.tests.cloud import users
from storm.tests.cloud.dashboard.scenes import CHAINS

pytestmark = pytest.mark.thorough

#: Files of each kind are written, read twice, and ended in each way.
WORK = """
noise() { dd if=/dev/urandom of=$1 bs=1k count=$2 conv=notrunc,fsync; }
forget() { sync; echo 3 >/proc/sys/vm/drop_caches; }
mkdir mail keys
for n in $(seq 60); do head -c 40000 /dev/urandom >mail/$n; done
noise keys/a.gpg 900; noise photo 1500; noise scan 4000; noise film 16000
for n in 1 2 3; do
    noise draft 700; sleep $((n * n))
done
for n in 1 2; do
    forget; cat film scan photo keys/* mail/* >/dev/null
    rm mail/$n?
done
truncate -s 0 photo; rm scan; sync
"""


def test_a_cached_chain_is_built_and_watched(
    browser, alice, rita, guest, new_volume, cleanup
):
    name = users.unique('cached')
    browser.visit(alice, CHAINS)
    browser.act('Create Chain')
    for service in 'cache', 'encrypt', 'insight':
        browser.click(f'[data-storm-add={service}]')
    browser.fill(name=name, **{'insight:class': '32:*.gpg\n0:/var/log'})
    browser.fill(**{'cache:size': '16M', 'cache:shares': '10:10:10'})
    browser.submit_in_vain()
    assert 'add up to 100' in browser.error_beside('cache:shares')
    browser.look('create-cache')
    browser.fill(**{'cache:shares': ''})
    browser.submit()
    chain = alice.storm.chains.find(name)
    cleanup.callback(alice.delete_chain, chain)
    assert chain['services'] == [
        {'name': 'insight', 'options': {'class': ['32:*.gpg', '0:/var/log']}},
        {'name': 'encrypt', 'options': {}},
        {'name': 'cache', 'options': {'size': ['16M']}},
    ]

    alice.storm.chains.wait(chain['id'], layout.PATIENCE)
    volume = new_volume(name='mail')
    binding = alice.bind(chain, volume)
    with guest.mounted(volume, blank=True) as run:
        run(WORK)
        browser.visit(rita, f'{CHAINS}volumes/{binding["id"]}/')
        browser.tab('Insight')
        for cause in 'overwritten', 'truncated', 'deleted':
            browser.wait(lambda c=cause: browser.all(f'rect.storm-{c}'), cause)
        classes = browser.texts('#classes tbody strong')
        assert {'32', '5', '4', '0'} <= set(classes)
        browser.look('insight')
        assert 'of 16.0 MB, by the policy insight' in browser.text()

        report = alice.cli_json('storm', 'binding', 'insight', volume.id)
    assert [str(row['class']) for row in report['io']['classes']] == [
        *reversed(classes)
    ]
    assert 0 < report['cache']['hit_rate'] < 1


def test_a_chain_without_one_says_what_to_add(browser, alice, bound_volume):
    page = f'{CHAINS}volumes/{alice.binding(bound_volume)["id"]}/'
    browser.visit(alice, f'{page}?tab=volume__insight')
    browser.see('add the service insight')
    browser.look('insight-absent')
