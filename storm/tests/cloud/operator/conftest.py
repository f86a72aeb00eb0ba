"""The operator's commands, run on the controller."""

import contextlib
import json
import re

import pytest

from cloudlab import layout
import harness
from storm import db
import storm.conf
from storm.tests.cloud import users

CONFIG = '/etc/storm/storm.conf'


class Report:
    def __init__(self, result):
        assert result.stdout, result.stderr
        self.status = result.returncode
        self.findings = json.loads(result.stdout)['findings']

    def about(self, word):
        """Give the findings that mention something, by their checks."""
        return {e['check']: e for e in self.findings if word in e['text']}

    @property
    def amiss(self):
        """Give what each check has found wrong, and says to do."""
        found = {}
        for each in filter(lambda each: each['code'], self.findings):
            line = f'{each["text"]}: {each["remedy"]}\n'
            found[each['check']] = found.get(each['check'], '') + line
        return found


@pytest.fixture
def status(tmp_path):
    """Run storm-status, with some more configuration."""

    def run(command, more='', timeout=layout.PATIENCE):
        (tmp_path / 'more.conf').write_text(more)
        return Report(
            harness.run(
                *('storm-status', '--config-file', CONFIG, '--config-file'),
                *(tmp_path / 'more.conf', command, '--json'),
                *('--timeout', timeout),
                check=False,
                timeout=layout.PATIENCE,
            )
        )

    return run


@pytest.fixture
def cure():
    """Run the last command that a finding gives, as it is written."""

    def run(finding):
        *_, line = re.findall(
            r'(?:openstack|storm-manage) [^;"]+', finding['remedy']
        )
        return harness.run(*line.split(), timeout=layout.PATIENCE).stdout

    return run


@pytest.fixture(scope='session')
def database():
    """For a test to do what only a mishap would."""
    conf = storm.conf.new()
    conf([], default_config_files=[CONFIG])
    with contextlib.closing(db.Database.from_conf(conf)) as opened:
        yield opened


@pytest.fixture
def project(admin, cleanup):
    made = admin.sdk.identity.create_project(
        name=users.unique('operator'), domain_id='default'
    )
    cleanup.callback(admin.sdk.identity.delete_project, made)
    return made
