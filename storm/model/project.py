"""What a project has chosen, and what it is allowed."""

import dataclasses

#: As a limit.
UNLIMITED = -1


@dataclasses.dataclass(frozen=True, kw_only=True)
class Project:
    id: str
    #: The chain that an unbound chainable volume joins as it is attached.
    default_chain_id: str | None = None
    #: Whether a chainable volume must be in a chain to be attached.
    require_binding: bool = False
    #: Quotas. None stands for the operator's default.
    max_chains: int | None = None
    max_bindings: int | None = None
    max_extra_boxes: int | None = None
    max_service_types: int | None = None
    max_snapshots: int | None = None
    max_webhooks: int | None = None
