"""A middle-box is a network namespace."""

from storm.drivers import compute
from storm.standalone import boxes
from storm.standalone.drivers import base


class NamespaceDriver(base.Driver, compute.ComputeDriver):
    @base.failures()
    def find(self, box_id: str) -> compute.Server | None:
        return boxes.Box(self._layout, box_id).find()

    @base.failures()
    def create(self, spec: compute.BoxSpec) -> None:
        boxes.Box(self._layout, spec.box_id).boot(spec)

    @base.failures()
    def start(self, box_id: str) -> None:
        # The supervisor restarts a box agent without being asked.
        boxes.Box(self._layout, box_id).mend()

    @base.failures()
    def delete(self, box_id: str) -> None:
        boxes.Box(self._layout, box_id).destroy()
