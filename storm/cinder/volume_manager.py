"""cinder-volume's manager: ``[DEFAULT] volume_manager``.

A driver cannot refuse a retype or a migration, and is told neither who asks
nor for which attachment. So the decisions are made here, before Cinder acts.
"""

from storm.cinder.hooks import connecting
from storm.cinder.hooks import copying
from storm.cinder.hooks import lifecycle


class VolumeManager(
    connecting.Connecting, copying.Copying, lifecycle.Lifecycle
):
    """For a volume whose type is not chainable, this is Cinder's manager."""
