"""A volume with a store in a real box, and its clones."""

import dataclasses
import itertools

import harness
from storm import model
from storm.rpc import box
from storm.tests.functional.middlebox import support

replace = dataclasses.replace

SIZE = 48 * harness.MIB
CLONE_IQN = 'iqn.2026-01.test:clone'


class Store:
    """``first`` has the orders that the box is given for the bound volume."""

    def __init__(self, middlebox, tgtd, target, volume):
        self.box, self.tgtd, self.first = middlebox, tgtd, volume
        self.targets = {'a': target}
        self._ports = itertools.count(3270)

    def stack(self, *services):
        keyed = 'encrypt' in services
        dispersed = services[-1].startswith('disperse')
        members = dispersed and tuple(map(self.member, 'bc'))
        self.first = replace(
            self.first,
            services=services,
            key_ref=self.first.key_ref if keyed else None,
            key=self.first.key if keyed else None,
            dispersal=box.Dispersal(name='a', further=members)
            if members
            else None,
        )
        return self

    def member(self, name):
        chap = f'user-{name}', f'the-secret-of-{name}'
        made = self.targets[name] = self.tgtd.add_target(name, SIZE, chap=chap)
        return box.Member(name=name, url=made.url, secret=chap[1])

    def order(self, **changes):
        """Change the orders about the members."""
        members = replace(self.first.dispersal, **changes)
        self.first = replace(self.first, dispersal=members)

    def run(self, task):
        return self.box.run(self.first, task)

    def start(self):
        assert self.run(box.Task.FORMAT).state == 'done'
        return self.serve()

    def serve(self, *clones, until=lambda status: True):
        self.box.load(self.first, *clones)
        for each in clones:
            self.box.wait(each, box.State.SERVING)
        return self.until(until)

    def until(self, condition):
        return self.box.until(
            self.first, lambda s: s.state == 'serving' and condition(s)
        )

    def call(self, method, *arguments, on=None):
        call = getattr(self.box.client, method)
        binding_id = (on or self.first).binding_id
        return call(self.box.endpoint, binding_id, *arguments)

    def tree(self):
        return {v.name: v.parent for v in self.call('versions').versions}

    def clone(self, snapshot, *others):
        """Make a clone, while the first volume and the others are served."""
        port = next(self._ports)
        names = [each.partition(',')[0] for each in self.first.services]
        above = min(names.index(n) for n in box.STORE_SERVICES if n in names)
        keyed = 'encrypt' in names[:above]
        orders = replace(
            self.first,
            binding_id=model.new_id(),
            listen=f'127.0.0.2:{port}',
            url=f'iscsi://clone@{box.EXPORT_HOST}:{port}/{CLONE_IQN}/7',
            backend_secret='the-secret-of-a-clone',
            services=self.first.services[:above],
            key_ref=self.first.key_ref if keyed else None,
            key=self.first.key if keyed else None,
            dispersal=None,
            clone=box.Clone(store=self.first.binding_id, snapshot=snapshot),
        )
        assert self.job(orders, box.Task.FORMAT, *others).state == 'done'
        return orders

    def job(self, clone, task, *others, **changes):
        job = replace(clone, task=task, **changes)
        self.box.load(self.first, job, *others)
        return self.box.wait(job, box.State.DONE, box.State.REFUSED)

    def relay_of(self, volume):
        mark = f'/{volume.binding_id}/control'
        [found] = (
            each
            for each in self.box.relays()
            if any(word.endswith(mark) for word in each.info['cmdline'])
        )
        return found


def url(volume):
    """Give the way in for a host."""
    path = volume.url.split('/', 3)[3]
    return f'iscsi://{"%".join(support.ACCOUNT)}@{volume.listen}/{path}'


def _io(volume, command):
    harness.run('qemu-io', '-f', 'raw', '-c', command, url(volume))


def write(volume, pattern, offset=0):
    _io(volume, f'write -P {pattern} {offset} 256k')


def expect(volume, pattern, offset=0):
    _io(volume, f'read -P {pattern} {offset} 256k')
