"""Where the passphrases of encrypted volumes are kept."""

import abc

from storm.drivers.caller import Caller


class KeyDriver(abc.ABC):
    #: Whether keys are the tenant's own. Then ``store`` and ``delete`` need a
    #: caller of that project, so only the API uses them, and the conductor
    #: records a key as spent where it would delete it.
    tenant_owned = False

    @abc.abstractmethod
    def store(
        self,
        project_id: str,
        tag: str,
        passphrase: bytes,
        caller: Caller | None = None,
        *,
        volume_id: str | None = None,
    ) -> str:
        """Keep a passphrase durably, then return a reference to it.

        The tag is a UUID. A key is never overwritten: if the tag has one
        already, that one's reference is returned.

        :param volume_id: for a store that can show what a key is for.
        :raises Refused: if it takes a caller of the project, and has none.
        """

    @abc.abstractmethod
    def find(self, project_id: str, tag: str) -> str | None:
        """Return the reference of the key stored under a tag, if any.

        The conductor does not ask this of a tenant-owned store.
        """

    @abc.abstractmethod
    def fetch(self, project_id: str, key_ref: str) -> bytes:
        """Return the passphrase, byte for byte as cryptsetup takes it.

        :raises NotFound: only if it is certain that there is no such key.
        :raises Refused: if the key is there, but StorM may not read it.
        """

    @abc.abstractmethod
    def delete(
        self, project_id: str, key_ref: str, caller: Caller | None = None
    ) -> None:
        """Destroy a key.

        :raises Refused: if it takes a caller of the project, and has none.
        """
