"""The volumes that chains sit in front of."""

import abc
import dataclasses


@dataclasses.dataclass(frozen=True, kw_only=True)
class Volume:
    id: str
    name: str
    #: Whether a snapshot, backup or clone may still need the volume's key.
    has_copies: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Connection:
    """The real way to a volume, which only its relay may learn."""

    #: An IPv4 address that the egress gateway can reach.
    host: str
    port: int
    iqn: str
    lun: int
    username: str | None = None
    secret: str | None = dataclasses.field(default=None, repr=False)


class VolumeDriver(abc.ABC):
    @abc.abstractmethod
    def find(self, project_id: str, name_or_id: str) -> Volume:
        """Look up one of the project's volumes.

        :raises NotFound: if there is none.
        :raises Refused: if the name fits several.
        """

    @abc.abstractmethod
    def connect(
        self, volume_id: str, binding_id: str, initiator: str
    ) -> Connection:
        """Claim a volume for a binding and export it to that initiator name.

        The claim is atomic and durable. While it lasts the volume cannot be
        deleted, claimed again or attached other than through its chain.
        Repeating the call restores a lost export and disturbs no session.

        :raises NotFound: if the volume is gone.
        :raises Refused: if it is attached, or another binding has it.
        """

    @abc.abstractmethod
    def disconnect(self, volume_id: str, binding_id: str) -> None:
        """End this binding's claim, if it has one. Data is not touched."""
