"""Where middle-boxes run."""

import abc
import dataclasses
import enum

from storm.drivers import network
from storm.drivers.caller import Caller


class State(enum.StrEnum):
    #: On its way up, also in a reboot: there is nothing to do but wait.
    BUILDING = 'building'
    #: Its agent may not answer until long after this.
    RUNNING = 'running'
    #: The box is there but does not run its agent; ``start`` mends that.
    STOPPED = 'stopped'
    #: Unless its agent answers, the conductor deletes and creates it again.
    ERROR = 'error'
    DELETING = 'deleting'


@dataclasses.dataclass(frozen=True, kw_only=True)
class Server:
    """A middle-box, as the compute service sees it."""

    id: str
    state: State
    reason: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class BoxSpec:
    """What to boot."""

    box_id: str
    chain_id: str
    project_id: str
    port: network.BoxPort
    #: The file for ``storm-box-agent --boot-data``. It holds a private key.
    boot_data: bytes = dataclasses.field(repr=False)
    #: What ``find_image`` returned. None is StorM's own image.
    image: str | None = None


class ComputeDriver(abc.ABC):
    @abc.abstractmethod
    def find_image(
        self, project_id: str, name_or_id: str, caller: Caller | None
    ) -> str:
        """Return the id of an image that the caller may boot.

        :raises NotFound: if the caller sees none.
        :raises Refused: if the name fits several, or the image is unfit.
        """

    @abc.abstractmethod
    def find(self, box_id: str) -> Server | None:
        """Return the box's server, or None if none of it still runs.

        In doubt, raise: None has the conductor boot another.
        """

    @abc.abstractmethod
    def create(self, spec: BoxSpec) -> None:
        """Begin to boot a box, finishing or replacing a half-made one."""

    @abc.abstractmethod
    def start(self, box_id: str) -> None:
        """Start a stopped box, leaving alone any relay that runs in it."""

    @abc.abstractmethod
    def delete(self, box_id: str) -> None:
        """Begin to destroy a box with its processes and files.

        It is gone once ``find`` returns None. This is also called for a box
        that ``find`` does not see, to clear away what that one left.
        """
