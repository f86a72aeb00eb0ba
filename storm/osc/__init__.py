"""The ``openstack storm`` commands."""
