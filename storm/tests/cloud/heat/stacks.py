"""A user's stacks, in the lab's Heat."""

from heatclient import client
from heatclient.common import template_utils

from cloudlab import layout
from storm.tests.cloud import users

EXAMPLES = layout.SOURCES.parent.parent / 'etc/heat'


def example(name):
    """Return an example with its files, as ``openstack`` would send it."""
    files, template = template_utils.get_template_contents(
        str(EXAMPLES / name)
    )
    _, environment = template_utils.process_environment_and_files(
        str(EXAMPLES / 'protect.yaml')
    )
    return {'template': template, 'files': files, 'environment': environment}


def template(**resources):
    version = {'heat_template_version': '2021-04-16'}
    return {'template': version | {'resources': resources}}


class Stack:
    """Each action waits for its end, and returns the status and its reason."""

    def __init__(self, user):
        self._heat = client.Client('1', session=user.sdk.session)
        self._id = None

    def begin(self, **request):
        # That of a deleted stack is not free at once.
        name = users.unique('heat')
        made = self._heat.stacks.create(stack_name=name, **request)
        self._id = f'{name}/{made["stack"]["id"]}'

    def create(self, **request):
        self.begin(**request)
        return self.wait('CREATE')

    def update(self, **request):
        self._heat.stacks.update(self._id, existing=True, **request)
        return self.wait('UPDATE')

    def check(self):
        self._heat.actions.check(self._id)
        return self.wait('CHECK')

    def mark_unhealthy(self, name):
        self._heat.resources.mark_unhealthy(self._id, name, True, 'a test')

    def delete(self):
        self._heat.stacks.delete(self._id)
        outcome = self.wait('DELETE')
        if outcome.startswith('DELETE_COMPLETE'):
            self._id = None
        return outcome

    def close(self):
        if self._id:
            succeeds(self.delete())

    def wait(self, action):
        def ended():
            stack = self._heat.stacks.get(self._id, resolve_outputs=False)
            if stack.action == action and stack.status != 'IN_PROGRESS':
                return f'{stack.stack_status}: {stack.stack_status_reason}'
            return None

        return users.wait_for(ended, f'the end of {action} of {self._id}')

    def ids(self):
        """Return the ids of its resources, by their names."""
        return {
            each.resource_name: each.physical_resource_id
            for each in self._heat.resources.list(self._id)
        }

    def output(self, name):
        output = self._heat.stacks.output_show(self._id, name)['output']
        assert not output.get('output_error'), output
        return output['output_value']


def succeeds(outcome):
    assert '_COMPLETE:' in outcome, outcome
