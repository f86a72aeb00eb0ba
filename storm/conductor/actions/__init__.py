"""Carries out the planner's steps.

Each module registers with ``take`` the steps that its namesake in the planner
chooses.
"""

from storm.conductor.actions import agents  # noqa: F401
from storm.conductor.actions import bindings  # noqa: F401
from storm.conductor.actions import census  # noqa: F401
from storm.conductor.actions import changes  # noqa: F401
from storm.conductor.actions import choices  # noqa: F401
from storm.conductor.actions import conversions  # noqa: F401
from storm.conductor.actions import copies  # noqa: F401
from storm.conductor.actions import dispersal  # noqa: F401
from storm.conductor.actions import incidents  # noqa: F401
from storm.conductor.actions import inspection  # noqa: F401
from storm.conductor.actions import keys  # noqa: F401
from storm.conductor.actions import logs  # noqa: F401
from storm.conductor.actions import members  # noqa: F401
from storm.conductor.actions import platform  # noqa: F401
from storm.conductor.actions import receipts  # noqa: F401
from storm.conductor.actions import rollbacks  # noqa: F401
from storm.conductor.actions import snapshots  # noqa: F401
from storm.conductor.actions import surveys  # noqa: F401
from storm.conductor.actions import upkeep  # noqa: F401
from storm.conductor.actions import versions  # noqa: F401
from storm.conductor.actions.job import Job
from storm.conductor.actions.job import take

__all__ = ['Job', 'take']
