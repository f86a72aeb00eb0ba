"""Horizon cannot import StorM's policy, so the plugin has a copy."""

import pathlib
import re

import yaml

from storm import dashboard
from storm import policies

PLUGIN = pathlib.Path(dashboard.__file__).parent
COPY = {
    rule['name']: rule
    for rule in yaml.safe_load(
        (PLUGIN / 'conf/default_policy.yaml').read_text()
    )
}


def test_the_copy_says_what_the_api_does():
    real = {rule.name: rule for rule in policies.list_rules()}
    for name, rule in COPY.items():
        assert rule['check_str'] == real[name].check_str, name
        assert rule['scope_types'] == real[name].scope_types, name


def test_the_copy_has_every_rule_that_is_used():
    """Horizon would offer to everybody an action whose rule is missing."""
    code = ''.join(path.read_text() for path in PLUGIN.rglob('*.py'))
    used = {f'storm:{n}' for n in re.findall(r"access\.rules\('(.+)'\)", code)}
    for rule in COPY.values():
        used |= set(re.findall(r'rule:(\S+)', rule['check_str']))
    assert used == set(COPY)
