"""Horizon, a browser, and things to look at in it."""

import contextlib
import types

import pytest

pytest.register_assert_rewrite('storm.tests.cloud.dashboard.browser')

from cloudlab import control  # noqa: E402
from cloudlab import layout  # noqa: E402
from storm.tests.cloud import users  # noqa: E402
from storm.tests.cloud.dashboard import browser as browsers  # noqa: E402
from storm.tests.cloud.dashboard import scenes  # noqa: E402


@pytest.fixture(scope='package')
def browser(tmp_path_factory):
    control.start('horizon')
    browser = browsers.Browser(tmp_path_factory.mktemp('chromium'))
    yield browser
    browser.quit()
    control.stop('horizon')


@pytest.fixture(scope='package')
def scene(alice, chain, guest):
    with contextlib.ExitStack() as stack:
        yield scenes.Scene(alice, chain, guest, stack)


@pytest.fixture
def newcomer(admin, cleanup):
    """The only member of a new project, whose name is markup."""
    keystone, name = admin.sdk.identity, users.unique('newcomer')
    project = keystone.create_project(
        name=name + '<img src=x>{$ "eval"+"uated" $}', domain_id='default'
    )
    cleanup.callback(keystone.delete_project, project)
    cleanup.callback(admin.storm.quotas.reset, project.id)
    user = keystone.create_user(
        name=name, password=layout.PASSWORD, default_project_id=project.id
    )
    cleanup.callback(keystone.delete_user, user)
    role = keystone.find_role('member')
    keystone.assign_project_role_to_user(project, user, role)
    return types.SimpleNamespace(name=name, project=project)
