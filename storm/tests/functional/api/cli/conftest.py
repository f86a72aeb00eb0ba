"""The real ``openstack`` shell against the real API."""

import json
import os

from cliff import commandmanager
from openstackclient import shell
import pytest


@pytest.fixture
def environment(api, monkeypatch):
    for name in [name for name in os.environ if name.startswith('OS_')]:
        monkeypatch.delenv(name)
    monkeypatch.setenv('OS_AUTH_TYPE', 'admin_token')
    monkeypatch.setenv('OS_ENDPOINT', api.url)
    monkeypatch.setenv('OS_TOKEN', 'member')


@pytest.fixture
def storm(environment, capsys, monkeypatch):
    """Run ``openstack storm`` in this process, which spares the slow start.

    Its ``printed`` and ``said`` are what the last command wrote to standard
    output and standard error.
    """
    load = commandmanager.CommandManager.load_commands

    def load_only_ours(manager, group):
        """A thousand others take longer to load than ours takes to run."""
        if group in ('openstack.cli', 'openstack.storm.v1'):
            load(manager, group)

    monkeypatch.setattr(
        commandmanager.CommandManager, 'load_commands', load_only_ours
    )

    def run(words, *more, status=0):
        capsys.readouterr()
        with monkeypatch.context() as patch:
            # The shell takes over the process's logging.
            patch.setattr('logging.root.handlers', [])
            patch.setattr('logging.root.level', 0)
            try:
                code = shell.OpenStackShell().run(
                    ['storm', *words.split(), *more]
                )
            except SystemExit as stop:
                code = stop.code
        output = capsys.readouterr()
        assert code == status, output
        run.printed, run.said = output.out, output.err
        return output.err if status else output.out

    run.json = lambda *words: json.loads(run(*words, '-f', 'json'))
    return run


@pytest.fixture
def conductor(api, database, monkeypatch):
    """Give a function that says what to write once an order is recorded."""

    def on_wake(act):
        def wake(chain_id):
            with database.write() as tx:
                act(tx)

        monkeypatch.setattr(api.hints, 'wake', wake)

    return on_wake
