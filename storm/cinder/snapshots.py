"""Gives the snapshots that StorM takes to the owner of their volume.

Cinder puts a snapshot in the project of whoever asked for it. In StorM's, the
tenant could not see it, restore it, or delete it to delete the volume.
"""

from typing import Any

from cinder import exception
from cinder import objects
from cinder import quota
from oslo_config import cfg

from storm.cinder import errors
from storm.cinder import protocol


def hand_over(context: Any, snapshot: objects.Snapshot) -> None:
    """Move a snapshot of StorM's, and its share of the quotas."""
    taker, owner = snapshot.project_id, snapshot.volume.project_id
    if taker == owner or not protocol.names_snapshot(snapshot.display_name):
        return
    context = context.elevated()
    usage = {'snapshots': 1}
    if not cfg.CONF.no_snapshot_gb_quota:
        usage['gigabytes'] = snapshot.volume_size
    quota.QUOTAS.add_volume_type_opts(context, usage, snapshot.volume_type_id)
    try:
        charge = quota.QUOTAS.reserve(context, project_id=owner, **usage)
    except exception.OverQuota as error:
        spent = ' and '.join(sorted(error.kwargs['overs']))
        raise errors.Refusal(
            f"the project's quota of {spent} is used up"
        ) from None
    returned = {name: -amount for name, amount in usage.items()}
    refund = quota.QUOTAS.reserve(context, project_id=taker, **returned)
    snapshot.project_id = owner
    snapshot.save()
    quota.QUOTAS.commit(context, charge, project_id=owner)
    quota.QUOTAS.commit(context, refund, project_id=taker)
