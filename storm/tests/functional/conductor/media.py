"""What the simulation's volumes hold, as far as a relay can tell."""

import dataclasses
import hashlib

HEADER_BYTES = 16 << 20
#: A copy takes a tick for each of so many pieces, and one more to verify.
PIECES = 3
BLANK = '-' * PIECES


@dataclasses.dataclass
class Luks:
    #: The passphrases that open it.
    slots: tuple[bytes, ...]
    #: A letter for each piece of the plaintext.
    data: str = BLANK
    #: Whether it has been served, and so may hold a tenant's data.
    used: bool = False

    @property
    def key(self):
        (only,) = self.slots
        return only

    @property
    def digest(self):
        return hashlib.sha256(repr(self.slots).encode()).hexdigest()


@dataclasses.dataclass
class Stored:
    """A version of a store that needs no key of its own."""

    data: str = BLANK
    used: bool = False
