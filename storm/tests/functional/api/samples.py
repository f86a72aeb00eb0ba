"""For each route, a request that is fit to succeed."""


def request(method, template, ids, chain_id):
    """Give the values of its path, its query and its body.

    ``ids`` is the fixture, and ``chain_id`` a chain that takes volumes.
    """
    last = template.rpartition('/')[2]
    values, query = dict(ids), {}
    if (method, last) == ('DELETE', '{binding_id}'):
        query = {'disposition': 'keep'}
    elif last == 'choose':
        values['binding_id'] = ids['stalled_id']
        values['member_id'] = ids['survivor_id']
    elif last == 'dispersal':
        values['binding_id'] = ids['dispersed_id']
    elif last == 'leakage':
        values['binding_id'] = ids['clone_id']
    elif last == 'rollback':
        values['snapshot_id'] = ids['version_id']
    elif last == 'admission':
        query = {'project_id': 'ours'}
    has_body = method in ('POST', 'PUT', 'PATCH')
    return values, query, _bodies(chain_id, ids)[last] if has_body else {}


def _bodies(chain_id, ids):
    """By the last part of the path."""
    return {
        'chains': {'chain': {'name': 'new'}},
        '{chain_id}': {'chain': {'name': 'renamed'}},
        'bindings': {'binding': {'chain_id': chain_id, 'volume': 'fresh'}},
        'splices': {'splice': {'volume_id': 'attached-id', 'host': 'h'}},
        'rotate': {'rotate': {}},
        'leakage': {'leakage': {}},
        'rescan': {},
        'reads': {},
        'webhooks': {'webhook': {'name': 'n', 'url': 'http://127.0.0.1/'}},
        '{webhook_id}': {'webhook': {'name': 'renamed'}},
        'verification': {},
        'rebuild': {},
        'replace': {},
        'choose': {},
        'release': {},
        'dismiss': {},
        'snapshots': {'snapshot': {'binding_id': ids['clone_id']}},
        'rollback': {'rollback': {}},
        'restore': {'restore': {}},
        'service-types': {
            'service_type': {'name': 'new', 'plugin': '/new.so'}
        },
        'export': {
            'export': {
                'host': '192.0.2.9',
                'port': 3260,
                'iqn': 'iqn.2030-01.test:idle',
                'lun': 1,
                'username': 'account',
                'secret': 'storage-secret',
            }
        },
        'refusals': {'refusal': {'operation': 'retype', 'reason': 'no'}},
        'copies': {
            'copy': {
                'volume_id': 'clone-id',
                'project_id': 'ours',
                'source_volume_id': 'attached-id',
            }
        },
        'conversions': {
            'conversion': {
                'direction': 'import',
                'chain_id': chain_id,
                'volume': 'old',
            }
        },
        'settings': {'settings': {'require_binding': True}},
        'quotas': {'quotas': {'chains': 5}},
    }
