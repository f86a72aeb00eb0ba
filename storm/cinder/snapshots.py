"""Gives the snapshots that StorM takes to the owner of their volume.

Cinder puts a snapshot in the project of whoever asked for it. In StorM's, the
tenant could not see it, restore it, or delete it to delete the volume.
"""

from typing import Any

from cinder import objects
from oslo_config import cfg

from storm.cinder import protocol
from storm.cinder import quotas


def hand_over(context: Any, snapshot: objects.Snapshot) -> None:
    if not protocol.names_snapshot(snapshot.display_name):
        return
    usage = {'snapshots': 1}
    if not cfg.CONF.no_snapshot_gb_quota:
        usage['gigabytes'] = snapshot.volume_size
    quotas.hand_over(context, snapshot, snapshot.volume.project_id, usage)
