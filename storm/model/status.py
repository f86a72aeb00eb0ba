"""The named states of resources. Their values are stored and shown."""

import enum


class ProvisioningStatus(enum.StrEnum):
    """How far StorM is with what was asked. No state forbids a delete."""

    CREATING = 'CREATING'
    UPDATING = 'UPDATING'
    ACTIVE = 'ACTIVE'
    DELETING = 'DELETING'
    ERROR = 'ERROR'


class OperatingStatus(enum.StrEnum):
    """Whether I/O can flow, as last observed."""

    ONLINE = 'ONLINE'
    DEGRADED = 'DEGRADED'
    OFFLINE = 'OFFLINE'
    UNKNOWN = 'UNKNOWN'


class Mode(enum.StrEnum):
    FORWARD = 'forward'
    PASSIVE = 'passive'
    ACTIVE = 'active'


class FormatState(enum.StrEnum):
    """What a binding has done to its volume."""

    #: Nothing was written, and nothing was served.
    UNTOUCHED = 'untouched'
    #: Turned down, with nothing written. It is not tried again, so that a
    #: volume is never formatted by surprise.
    REFUSED = 'refused'
    #: Recorded before the format starts, so that a crash cannot hide it.
    FORMATTING = 'formatting'
    #: Formatted or adopted: it may hold data, and is never formatted again.
    FORMATTED = 'formatted'
    #: Its data has been destroyed, as the tenant asked, and it is leaving.
    ERASED = 'erased'

    @property
    def touched(self) -> bool:
        """Whether the volume may hold anything that the binding wrote."""
        return self in (FormatState.FORMATTING, FormatState.FORMATTED)


class Disposition(enum.StrEnum):
    """What the tenant wants done with the data of a volume being unbound."""

    KEEP = 'keep'
    DESTROY = 'destroy'
    #: Like KEEP, but even if the key is lost.
    ABANDON = 'abandon'


class Rotation(enum.StrEnum):
    """How far a binding is with changing its passphrase.

    In either state its ``key_ref`` opens the volume.
    """

    #: ``other_key_ref`` is the new key, which the volume may not know yet.
    ADDING = 'adding'
    #: ``other_key_ref`` is the old key, which the volume may still know.
    REMOVING = 'removing'


class Direction(enum.StrEnum):
    """Which way a conversion copies."""

    #: From a plain volume into a chain.
    IMPORT = 'import'
    EXPORT = 'export'


class Phase(enum.StrEnum):
    """How far a conversion is."""

    PREPARING = 'preparing'
    COPYING = 'copying'
    VERIFYING = 'verifying'
    #: The copy is verified, and the plain volume has been released.
    DONE = 'done'


class Coverage(enum.StrEnum):
    """How much of a volume's files its monitor can see, the most first."""

    FULL = 'full'
    PARTIAL = 'partial'
    NONE = 'none'

    @property
    def blindness(self) -> int:
        return list(Coverage).index(self)


class Severity(enum.StrEnum):
    INFO = 'info'
    WARNING = 'warning'
    ERROR = 'error'
    CRITICAL = 'critical'
