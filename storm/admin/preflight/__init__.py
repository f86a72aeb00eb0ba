"""What StorM needs of a cloud, and whether it is there."""

from storm.admin.preflight import compute
from storm.admin.preflight import identity
from storm.admin.preflight import network
from storm.admin.preflight import own
from storm.admin.preflight import storage

CHECKS = (
    own.CONFIGURATION,
    own.DRIVERS,
    own.DATABASE,
    own.BUS,
    own.CONDUCTORS,
    own.STEERING_AGENTS,
    own.AUTHORITY,
    own.BOXES,
    identity.LOGIN,
    identity.TOKENS,
    identity.API,
    identity.BARBICAN,
    compute.NOVA,
    compute.FLAVOR,
    compute.QUOTAS,
    compute.IMAGE,
    network.NEUTRON,
    network.STORAGE_NETWORK,
    network.GATEWAY_HOSTS,
    network.QUOTAS,
    storage.CINDER,
    storage.BACK_ENDS,
    storage.VOLUME_TYPES,
    storage.QUOTAS,
)
