"""A middle-box is a network namespace."""

from storm.drivers import compute
from storm.drivers.caller import Caller
from storm.standalone import boxes
from storm.standalone.drivers import base


class NamespaceDriver(base.Driver, compute.ComputeDriver):
    def find_image(
        self, project_id: str, name_or_id: str, caller: Caller | None
    ) -> str:
        # Every box sees the host's files, so an image is only a label.
        return name_or_id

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
