"""Connections to the lab's APIs."""

from typing import Any

import openstack


def connect(cloud: str = 'admin') -> Any:
    """An openstacksdk connection as one of the users in clouds.yaml."""
    return openstack.connect(cloud=cloud)
