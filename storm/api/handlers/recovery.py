"""What it takes to read a volume with no StorM running."""

import webob

from storm import db
from storm import model
from storm.api import currency
from storm.api import microversion
from storm.api import request
from storm.api import views
from storm.api.handlers import dispersal
from storm.api.handlers import replication
from storm.model import pipeline
from storm.policies import binding as rules
from storm.rpc import box


def show(req: request.Request, binding_id: str) -> webob.Response:
    """Give all that there is, in any state. No other service is asked."""
    with req.database.read() as tx:
        binding = req.fetch(tx, db.bindings, binding_id, rules.RECOVERY_KIT)
        chain = db.chains.get(tx, binding.chain_id)
        types = db.plugins.catalogue(tx, chain.project_id)
        first = db.bindings.get(tx, binding.first_id)
        # A clone has no key of its own if the store lies above encrypt.
        keyed = binding if binding.key_ref else first
        kept = db.kept_keys.list(
            tx,
            project_id=binding.project_id,
            volume_id=keyed.volume_id,
            newest_first=True,
        )
        # The header of the data before a restore would ruin the data after.
        header = db.headers.get(tx, keyed.id) if keyed.opened else None
        copies = replication.describe(tx, first.id)
        members = dispersal.describe(tx, first)
        log = currency.log(tx, first.id)
        has_store = pipeline.top_store(chain.services, types)
        store = _store(tx, binding, first) if has_store else None
    tenant_owned = req.backend.keys.tenant_owned
    kit: views.View = {
        'volume': {
            'id': binding.volume_id,
            'name': binding.volume_name,
            'size': binding.size,
        },
        'services': views.services(chain.services),
        'key_store': 'barbican' if tenant_owned else 'standalone',
        'key_ref': keyed.key_ref,
        'other_key_ref': keyed.other_key_ref,
        'earlier_key_refs': [
            key.key_ref
            for key in kept
            if key.used and key.key_ref not in keyed.key_refs
        ],
        'header': header and header.to_dict(),
    }
    if req.version >= microversion.V1_2:
        kit['stored_through'] = [
            {
                **pipeline.for_relay(service, types).to_dict(),
                'image': types[service.name].image,
            }
            for service in chain.services
            if types[service.name].shapes_data
        ]
    if req.version >= microversion.V1_4:
        kit['replication'] = copies
    if req.version >= microversion.V1_6:
        kit |= {'dispersal': members, 'store': store}
    if req.version >= microversion.V1_7:
        kit['log'] = log and {
            'volume_id': log.volume_id,
            'volume_name': log.volume_name,
            'open': log.stage is not model.Stage.NEW,
        }
    return request.ok(recovery_kit=kit)


def _store(
    tx: db.Transaction, binding: model.Binding, first: model.Binding
) -> views.View:
    snapshots = db.snapshots.list(
        tx, store_binding_id=first.id, state=model.SnapshotState.READY
    )
    return {
        'volume': {'id': first.volume_id, 'name': first.volume_name},
        'version': binding.id if binding.is_clone else box.FIRST_VERSION,
        'snapshots': [views.kit_snapshot(each) for each in snapshots],
    }
