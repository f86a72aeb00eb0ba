"""The options of a chain's monitor."""

import datetime

import pytest

from storm import model
from storm.model import catalogue
from storm.model import errors
from storm.model import pipeline
from storm.model import rules

HOUR = datetime.timedelta(hours=1)


def settings(options, mode=model.Mode.ACTIVE):
    services = [model.Service.parse(f'monitor,{options}'.rstrip(','))]
    pipeline.check(services, mode, catalogue.BUILT_IN)
    return pipeline.monitor(services, catalogue.BUILT_IN)


@pytest.mark.parametrize(
    ('options', 'response', 'every'),
    [
        ('', 'alert', None),
        ('snapshot-every=1d', 'alert', 24 * HOUR),
        ('ransomware=snapshot', 'snapshot', HOUR),
        ('ransomware=hold,snapshot-every=30m', 'hold', HOUR / 2),
        ('ransomware=hold,snapshot-every=off', 'hold', None),
    ],
)
def test_the_response_sets_the_schedule(options, response, every):
    read = settings(options)
    assert (read.ransomware, read.snapshot_every) == (response, every)


def test_the_options_make_one_rule_file():
    read = settings(r'watch=/my "a" \"b\\,alert=#x ,rules=version 1 # open')
    filters = rules.parse(read.rules.encode()).filters
    assert [(each.kind, each.glob) for each in filters] == [
        ('watch', r'/my \"a\" \"b\\'),
        ('alert', '#x '),
    ]


@pytest.mark.parametrize(
    ('options', 'cause'),
    [
        ('rules=watch /a\n\nwach /b', 'rules: line 3: unknown statement'),
        ('rules=/etc/rules', 'text of a rule file, not its name'),
        ('watch=/a[', r"watch='/a\[': a \[ is not closed"),
        ('alert=/a\\', 'ends in a backslash'),
        ('watch=/a\nalert /b', 'must be a path or a glob'),
        ('watch=/a,rules=' + 'watch /b\n' * 1024, '1024 paths at most'),
        ('snapshot-every=9s', 'at least 10s'),
        ('snapshot-every=60', 'a time such as'),
        ('snapshot-every=1h,ransomware=off', 'cannot be set'),
        ('held=1', 'for storm-relay alone'),
    ],
    ids=range(10),
)
def test_refusals_name_the_cause(options, cause):
    with pytest.raises(errors.InvalidService, match=cause):
        settings(options)


def test_it_needs_active_mode():
    with pytest.raises(errors.InvalidService, match='use mode active'):
        settings('', model.Mode.PASSIVE)


def test_a_plugin_of_the_same_name_stays_a_plugin():
    option = model.service_type.Option('rules', 'Its own.')
    plugin = model.Plugin(
        project_id='project',
        name='monitor',
        path='/mine.so',
        declaration=model.Declaration(name='monitor', options=(option,)),
    )
    types = catalogue.Catalogue([plugin.service_type])
    mine = model.Service.parse('monitor,rules=any')
    services = [model.Service('encrypt'), mine]
    pipeline.check(services, model.Mode.ACTIVE, types)
    assert pipeline.monitor(services, types) is None
    assert str(pipeline.for_relay(mine, types)) == '/mine.so,rules=any'
