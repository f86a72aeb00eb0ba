"""Heat's engine in this process, on one thread, over a simulated StorM.

The API, the conductor and the engine are real. Boxes, Cinder and Nova are
fakes, and time passes only when Heat would sleep, so faults are cheap here.
"""

import collections
import io
import json
import types

from cinderclient import exceptions as cinder_errors
from heat.common import context
from heat.common import messaging
from heat.db import api as heat_db
from heat.db import models
from heat.engine import constraints
from heat.engine import properties
from heat.engine import resource
from heat.engine import resources
from heat.engine import scheduler
from heat.engine import service
from heat.engine import stack
from heat.engine import template
from heat.engine import worker
from heat.engine.clients.os import cinder
from heat.engine.clients.os.keystone import fake_keystoneclient
from heat.rpc import worker_client
from keystoneauth1 import token_endpoint
from oslo_config import cfg
import requests

from storm import client
from storm import db
from storm.heat import patience
import storm.heat.resources
from storm.tests.functional.conductor import simulation

URL = 'http://storm.invalid'
MEMBER = ('member', 'reader')


def configure():
    """Set up what Heat keeps in globals."""
    keystone = fake_keystoneclient.FakeKeystoneClient
    for name, value in {
        'plugin_dirs': list(storm.heat.resources.__path__),
        'environment_dir': '/nonexistent',
        'keystone_backend': f'{keystone.__module__}.{keystone.__name__}',
        'auth_encryption_key': 'k' * 32,
        'action_retry_limit': 0,
    }.items():
        cfg.CONF.set_override(name, value)
    cfg.CONF([], default_config_files=[], default_config_dirs=[])
    cfg.CONF.set_override('connection', 'sqlite://', 'database')
    messaging.setup('fake://')
    models.BASE.metadata.create_all(heat_db.get_engine())
    registry = resources.global_env()
    registry.register_class('OS::Cinder::Volume', Volume)
    registry.register_class('OS::Cinder::VolumeAttachment', Attachment)
    registry.register_class('Test::Failure', Failure)


class Volume(resource.Resource):
    """Is replaced when Heat's own would be, and cannot be resized."""

    properties_schema = {
        'name': properties.Schema('String'),
        'source_volid': properties.Schema('String'),
        'size': properties.Schema('Integer', update_allowed=True),
    }

    def handle_create(self):
        sim = self.context.sim
        name = self.properties['name'] or self.physical_resource_name()
        volume_id = sim.volumes.add(simulation.PROJECT, name).volume.id
        self.resource_id_set(volume_id)
        if source := self.properties['source_volid']:
            sim.restore((source, sim.contents[source]), volume_id)

    def handle_update(self, definition, template_diff, changes):
        if changes:
            raise RuntimeError('it cannot be resized')

    def handle_check(self):
        assert not self._trouble()

    def needs_replace_failed(self):
        return not self.resource_id or self._trouble() == 'error'

    def _trouble(self):
        return self.context.sim.volumes.disks[self.resource_id].busy

    def handle_snapshot_delete(self, state):
        if state != (self.UPDATE, self.FAILED):
            self.context.sim.snapshot(self.resource_id)
        self.handle_delete()

    def handle_delete(self):
        sim = self.context.sim
        for binding in sim.all(db.bindings, volume_id=self.resource_id):
            # As Cinder does, if it does not wait for the binding to go.
            assert sim.get(db.dispersals, binding.id)
            sim.condemned.add(self.resource_id)
            path = f'bindings/{binding.id}?disposition=abandon'
            assert sim.call('DELETE', path, ['service']).status_code == 202
        sim.volumes.delete(simulation.PROJECT, self.resource_id)
        sim.contents.pop(self.resource_id, None)


class Attachment(resource.Resource):
    """Fails, where Cinder would attach directly, if there is no binding."""

    properties_schema = {
        'volume_id': properties.Schema(
            'String', constraints=[constraints.Length(min=1)]
        )
    }

    def handle_create(self):
        sim = self.context.sim
        self.resource_id_set(sim.attach(self.properties['volume_id']))

    def handle_delete(self):
        if self.resource_id:
            self.context.sim.detach(self.resource_id, check=False)


class Failure(resource.Resource):
    properties_schema = {}

    def handle_create(self):
        raise RuntimeError('it was bound to fail')


class Wire(requests.adapters.BaseAdapter):
    """The way to the API. ``hook`` sees each call, and may raise."""

    def __init__(self, sim):
        super().__init__()
        self._sim = sim
        self.hook = lambda method, path, done: None

    def send(self, request, **options):
        path = request.path_url.removeprefix('/v1/')
        body = json.loads(request.body or '{}')
        services = body.get('chain', {}).get('services', ())
        self._sim.stacks.add(tuple(each['name'] for each in services))
        self.hook(request.method, path, done=False)
        answer = self._sim.call(request.method, path, MEMBER, **body)
        self.hook(request.method, path, done=True)
        response = requests.Response()
        response.request, response.url = request, request.url
        response.status_code = answer.status_code
        response.headers.update(answer.headers)
        response.raw = io.BytesIO(answer.body)
        return response

    def close(self):
        pass


class Threads:
    """Takes the place of Heat's threads and of its bus, with one queue."""

    def __init__(self):
        self.jobs = collections.deque()
        self._listeners = []

    def start(self, stack_id, job, *arguments, **options):
        self.jobs.append(lambda: job(*arguments, **options))

    def add_msg_queue(self, stack_id, listener):
        self._listeners.append(listener)

    def remove_msg_queue(self, thread, stack_id, listener):
        self._listeners.remove(listener)

    def send(self, stack_id, message):
        for listener in self._listeners:
            listener.put_nowait(message)


class Engine:
    """One stack. Each action gives its status and the reason for that."""

    def __init__(self, sim, monkeypatch):
        self.sim, self.wire = sim, Wire(sim)
        #: Called whenever Heat sleeps.
        self.meanwhile = lambda: None
        self._identity = None
        self._threads = Threads()
        self._service = service.EngineService('host', 'topic')
        self._service.thread_group_mgr = self._threads
        self._worker = worker.WorkerService('host', 'w', 'id', self._threads)
        self._service.worker_service = self._worker
        clock = types.SimpleNamespace(monotonic=lambda: sim.now)
        for owner, name, stand_in in (
            (patience, 'time', clock),
            (scheduler, 'ENABLE_SLEEP', False),
            (scheduler.TaskRunner, '_sleep', self._sleep),
            (worker_client.WorkerClient, 'cast', self._cast),
            (cinder.CinderClientPlugin, 'client', self._cinder),
        ):
            monkeypatch.setattr(owner, name, stand_in)

    @property
    def storm(self):
        return client.Client(self._context().keystone_session)

    def create(self, resources, rollback=False):
        self._identity = self._service.create_stack(
            self._context(),
            f'stack-{id(self)}-{self.sim.now}',
            *self._request(resources, rollback),
        )
        return self._finish()

    def update(self, resources, rollback=False, **options):
        self._service.update_stack(
            self._context(),
            self._identity,
            *self._request(resources, rollback, **options),
        )
        return self._finish()

    def check(self):
        self._service.stack_check(self._context(), self._identity)
        return self._finish()

    def delete(self):
        self._service.delete_stack(self._context(), self._identity)
        return self._finish()

    def cancel(self):
        """Cancel an update and roll it back. For ``meanwhile`` to call."""
        self._service.stack_cancel_update(self._context(), self._identity)
        self._threads.send(None, 'cancel')

    def requirements(self, resources):
        """Return the names of what each resource would wait for."""
        parsed = template.Template(self._request(resources, False)[0])
        made = stack.Stack(self._context(), 'unbuilt', parsed)
        return {
            name: {other.name for other in made.dependencies.requires(each)}
            for name, each in made.items()
        }

    def attributes(self, name, *more):
        return self._service.describe_stack_resource(
            self._context(), self._identity, name, with_attr=more
        )['attributes']

    def events(self):
        events = self._service.list_events(self._context(), self._identity)
        return [each['resource_status_reason'] for each in events]

    def _request(self, resources, rollback, **options):
        whole = {'heat_template_version': '2021-04-16', 'resources': resources}
        return whole, {}, {}, {'disable_rollback': not rollback, **options}

    def _finish(self):
        while self._threads.jobs:
            self._threads.jobs.popleft()()
        return self.outcome()

    def outcome(self):
        row = heat_db.stack_get(
            self._context(), self._identity['stack_id'], show_deleted=True
        )
        return f'{row.action}_{row.status}: {row.status_reason}'

    def _context(self):
        made = context.RequestContext(
            project_id=simulation.PROJECT,
            user_id='alice',
            username='alice',
            roles=list(MEMBER),
            auth_plugin=token_endpoint.Token(URL, 'token'),
            overwrite=False,
        )
        made.keystone_session.session.mount(URL, self.wire)
        made.sim = self.sim
        return made

    def _cast(self, caller, message, version=None):
        method, options = message
        job = getattr(self._worker, method)
        self._threads.start(None, job, self._context(), **options)

    def _sleep(self, seconds):
        self.sim.round()
        self.meanwhile()
        assert self.sim.now < 20_000, 'Heat waits for ever'

    def _cinder(self):
        disks = self.sim.volumes.disks

        def get(volume_id):
            if volume_id not in disks:
                raise cinder_errors.NotFound(404)
            return disks[volume_id].volume

        def named(detailed, search_opts):
            volumes = (disk.volume for disk in disks.values())
            return [v for v in volumes if v.name == search_opts['name']]

        volumes = types.SimpleNamespace(get=get, list=named)
        return types.SimpleNamespace(volumes=volumes)
