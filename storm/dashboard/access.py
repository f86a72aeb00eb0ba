"""Who is offered what. It is the API that decides what they may do."""

from storm.client.transport import SERVICE_TYPE

#: The permission that Horizon gives to all in a region that has StorM.
IN_CATALOG = (f'openstack.services.{SERVICE_TYPE}',)


def rules(name: str) -> tuple[tuple[str, str]]:
    """Name a rule of ``conf/default_policy.yaml`` as Horizon takes it."""
    return ((SERVICE_TYPE, f'storm:{name}'),)
