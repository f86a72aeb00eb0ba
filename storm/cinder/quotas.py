"""Moves what StorM has made to the project for which it was made."""

from typing import Any

from cinder import exception
from cinder import quota

from storm.cinder import errors


def hand_over(
    context: Any, resource: Any, owner: str, usage: dict[str, int]
) -> None:
    """Move a volume or a snapshot, and its share of the quotas."""
    maker = resource.project_id
    if maker == owner:
        return
    context = context.elevated()
    quota.QUOTAS.add_volume_type_opts(context, usage, resource.volume_type_id)
    try:
        charge = quota.QUOTAS.reserve(context, project_id=owner, **usage)
    except exception.OverQuota as error:
        spent = ' and '.join(sorted(error.kwargs['overs']))
        raise errors.Refusal(
            f"the project's quota of {spent} is used up"
        ) from None
    returned = {name: -amount for name, amount in usage.items()}
    refund = quota.QUOTAS.reserve(context, project_id=maker, **returned)
    resource.project_id = owner
    resource.save()
    quota.QUOTAS.commit(context, charge, project_id=owner)
    quota.QUOTAS.commit(context, refund, project_id=maker)
