"""The user on whose behalf a driver acts."""

import dataclasses


@dataclasses.dataclass(frozen=True, kw_only=True)
class Caller:
    """Lasts for one API request: it is never stored, logged or passed on."""

    token: str = dataclasses.field(repr=False)
    project_id: str
    user_id: str
