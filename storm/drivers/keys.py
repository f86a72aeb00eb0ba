"""Where the passphrases of encrypted volumes are kept."""

import abc


class KeyDriver(abc.ABC):
    @abc.abstractmethod
    def store(self, project_id: str, tag: str, passphrase: bytes) -> str:
        """Keep a passphrase durably, then return a reference to it.

        The tag is a UUID. A key is never overwritten: if the tag has one
        already, that one's reference is returned.
        """

    @abc.abstractmethod
    def find(self, project_id: str, tag: str) -> str | None:
        """Return the reference of the key stored under a tag, if any."""

    @abc.abstractmethod
    def fetch(self, project_id: str, key_ref: str) -> bytes:
        """Return the passphrase, byte for byte as cryptsetup takes it.

        :raises NotFound: if there is no such key.
        """

    @abc.abstractmethod
    def delete(self, project_id: str, key_ref: str) -> None:
        """Destroy a key."""
