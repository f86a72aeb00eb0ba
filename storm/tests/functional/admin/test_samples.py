"""The sample configuration and policy, made as the manual says."""

import os
import pathlib
import re
import shutil
import sys

from oslo_config import cfg
import pytest
import yaml

import harness
from storm import policies
import storm.conf
from storm.tests import manual

ETC = pathlib.Path(__file__).parents[4] / 'etc/storm'


def sections_of(path):
    sections = {}
    cfg.ConfigParser(str(path), sections).parse()
    return sections


@pytest.fixture(scope='module')
def samples(tmp_path_factory):
    """Give the directory of the samples, each with its defaults in force."""
    checkout = tmp_path_factory.mktemp('samples')
    etc = shutil.copytree(ETC, checkout / 'etc/storm')
    for step in manual.Page('admin/configuration').steps():
        program, *arguments = step.command.split()
        program = os.path.join(sys.prefix, 'bin', program)
        assert not harness.run(program, *arguments, cwd=checkout).stderr
    for path in etc.glob('*.sample'):
        path.write_text(re.sub(r'(?m)^#(?=[\w"])', '', path.read_text()))
    return etc


def test_the_sample_has_every_option(samples):
    sample = sections_of(samples / 'storm.conf.sample')

    for group, options in storm.conf.list_opts():
        assert sample[group.name].keys() == {each.dest for each in options}


@pytest.mark.parametrize('name', ['storm.conf', 'steering.conf'])
def test_the_short_examples_set_only_options(samples, name):
    sample = sections_of(samples / 'storm.conf.sample')
    # Which of these there are depends on auth_type.
    login = {'auth_url', 'username', 'password', 'project_name'}
    login |= {'user_domain_name', 'project_domain_name'}

    for section, options in sections_of(ETC / name).items():
        assert options.keys() - login <= sample[section].keys()


def test_the_sample_has_every_rule_with_its_default(samples):
    sample = yaml.safe_load((samples / 'policy.yaml.sample').read_text())

    assert sample == {r.name: r.check_str for r in policies.list_rules()}
