"""A chain's path, from the VMs to the stores, and the health of each part.

The API tells of chains, boxes, bindings, splices and members one at a time.
This puts them in the order in which a write meets them::

    drawn = path.read(storm, storm.chains.find('vault'))
    for box in drawn.boxes:
        print(box.name, box.health, [each.name for each in box.services])

Names, states and reasons are plain text, which a tenant or a box may have
chosen. Whoever shows them escapes them.
"""

from storm.client.path.assembly import assemble
from storm.client.path.assembly import has_members
from storm.client.path.assembly import read
from storm.client.path.parts import Attachment
from storm.client.path.parts import Box
from storm.client.path.parts import Gateway
from storm.client.path.parts import Health
from storm.client.path.parts import Part
from storm.client.path.parts import Path
from storm.client.path.parts import Service
from storm.client.path.parts import Store
from storm.client.path.parts import Volume
from storm.client.path.summaries import copies
from storm.client.path.summaries import dispersal
from storm.client.path.summaries import status
from storm.client.path.summaries import store
from storm.client.path.summaries import store_status

__all__ = [
    'Attachment',
    'Box',
    'Gateway',
    'Health',
    'Part',
    'Path',
    'Service',
    'Store',
    'Volume',
    'assemble',
    'copies',
    'dispersal',
    'has_members',
    'read',
    'status',
    'store',
    'store_status',
]
