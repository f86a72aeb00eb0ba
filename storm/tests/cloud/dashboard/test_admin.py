"""The operator's panels."""

import pytest

from storm.tests.cloud.dashboard.scenes import CHAINS

pytestmark = pytest.mark.thorough

QUOTAS = '/admin/storm_quotas/'


def row_with(browser, text):
    (row,) = (each for each in browser.texts('tbody tr') if text in each)
    return row


def test_every_box_and_gateway_is_listed(browser, admin, scene):
    chain = admin.storm.chains.get(scene.chain['id'])
    (box,) = admin.storm.middleboxes.list(**admin.storm.chains.scope(chain))

    browser.visit(admin, '/admin/storm_boxes/')
    row = row_with(browser, box['compute_id'])
    assert row.split()[:2] == ['red', 'accounts'] and box['address'] in row
    browser.look('boxes')

    browser.open('/admin/storm_gateways/')
    assert browser.text('#hosts tbody').split()[:2] == ['host1', 'Up']
    assert 'No fault' in row_with(browser, chain['id'])
    browser.look('gateways')


def test_a_quota_is_set_felt_and_reset(browser, admin, newcomer):
    def limits():
        quotas = admin.storm.quotas.get(newcomer.project.id)
        return {kind: quota['limit'] for kind, quota in quotas.items()}

    defaults = limits()
    browser.visit(admin, QUOTAS)
    assert newcomer.project.name in row_with(browser, newcomer.name)
    browser.act('Modify Quotas', row=newcomer.name)
    browser.fill(chains=str(10**30))
    browser.submit_in_vain()
    assert browser.error_beside('chains')
    browser.look('quota-edit')
    browser.fill(chains='0')
    browser.submit()
    assert limits() == defaults | {'chains': 0}
    assert '0 of 0' in row_with(browser, newcomer.name)
    browser.look('quotas')

    browser.visit(newcomer, CHAINS)
    assert browser.actions() == {'Create Chain (Quota exceeded)'}
    browser.look('chains-empty')

    browser.visit(admin, QUOTAS)
    browser.act('Reset to Defaults', row=newcomer.name)
    browser.look('quota-reset')
    browser.submit()
    assert limits() == defaults
