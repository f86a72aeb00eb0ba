"""Default policy. An operator's policy.yaml overrides it rule by rule."""

from oslo_config import cfg
from oslo_policy import policy

from storm.policies import base
from storm.policies import binding
from storm.policies import chain
from storm.policies import conversion
from storm.policies import event
from storm.policies import gateway
from storm.policies import incident
from storm.policies import key
from storm.policies import middlebox
from storm.policies import project
from storm.policies import replication
from storm.policies import service_type
from storm.policies import snapshot
from storm.policies import splice
from storm.policies import volume
from storm.policies import webhook

__all__ = [
    'base',
    'binding',
    'chain',
    'conversion',
    'enforcer',
    'event',
    'gateway',
    'incident',
    'key',
    'list_rules',
    'middlebox',
    'project',
    'replication',
    'service_type',
    'snapshot',
    'splice',
    'volume',
    'webhook',
]


def list_rules() -> list[policy.RuleDefault]:
    modules = (
        base,
        chain,
        binding,
        replication,
        conversion,
        incident,
        snapshot,
        key,
        project,
        volume,
        middlebox,
        gateway,
        splice,
        event,
        webhook,
        service_type,
    )
    return [rule for module in modules for rule in module.RULES]


def enforcer(conf: cfg.ConfigOpts) -> policy.Enforcer:
    made = policy.Enforcer(conf)
    made.register_defaults(list_rules())
    # Now, so that a broken policy file stops the start and not a request.
    made.load_rules()
    return made
