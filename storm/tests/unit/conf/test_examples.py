"""The files that the install guide shows."""

import configparser
import pathlib

import pytest

import storm.conf
from storm.drivers import loading

EXAMPLES = pathlib.Path(__file__).parents[4] / 'etc' / 'storm'


def load(name):
    conf = storm.conf.new()
    conf([], default_config_files=[str(EXAMPLES / name)])
    return conf


@pytest.mark.parametrize('name', ['storm.conf', 'steering.conf'])
def test_every_option_of_ours_exists(name):
    file = configparser.ConfigParser(default_section='none')
    file.read(EXAMPLES / name)
    ours = {group.name for group, _ in storm.conf.list_opts()}
    # This one takes the options of its auth_type too.
    sections = ours.intersection(file) - {'service_auth'}
    conf = load(name)

    assert sections
    for section in sections:
        assert set(file[section]) <= set(conf[section])


def test_the_example_is_enough_for_the_cloud_drivers():
    drivers = loading.load(load('storm.conf'))

    for driver in vars(drivers).values():
        assert type(driver).__module__.startswith('storm.drivers.openstack.')
