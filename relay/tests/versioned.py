"""Commands about the versions of a volume with a store, and their exports."""

import contextlib
import pathlib
import tempfile
import urllib.parse

import rawiscsi

import harness

SECRET = 'a-secret-of-its-own'


class Versions:
    """Works on the relay that a ``dispersed.Volume`` is served by."""

    def __init__(self, volume, service):
        self.volume, self.service = volume, service

    def ask(self, line):
        action, _, argument = line.partition(' ')
        return self.volume.relay.control(
            'service', service=self.service, action=action, argument=argument
        )

    def do(self, *lines):
        """Return the last reply."""
        for line in lines:
            reply = self.ask(line)
            assert reply['ok'], reply
        return reply

    def refusal(self, line):
        reply = self.ask(line)
        assert not reply['ok'] and not reply.get('changed'), reply
        return reply['error']

    def listed(self):
        found, first = [], 0
        while True:
            page = self.do(f'versions {first}')
            found += page['versions']
            if not (first := page['next']):
                return found

    def tree(self):
        return [' ' * v['depth'] + v['name'] for v in self.listed()]

    def leakage(self, argument='first'):
        line = f'leakage {argument}'
        harness.wait_for(lambda: self.do(line)['state'] == 'done', 'a result')
        return self.do(line)

    # ---- Exports ----

    def order(self, version, port):
        """Its account is named after it."""
        return {
            'service': self.service,
            'version': version,
            'listen': f'127.0.0.1:{port}',
            'accounts': [{'name': version, 'secret': SECRET}],
        }

    def set_exports(self, *orders):
        return self.volume.relay.control('set-exports', exports=orders)

    def export(self, *versions):
        """Export just these, from port 3500 on, and return their URLs."""
        orders = (self.order(v, 3500 + n) for n, v in enumerate(versions))
        reply = self.set_exports(*orders)
        assert reply['ok'], reply
        return [
            f'iscsi://{e["version"]}@{e["listen"]}/{e["target"]}/1'
            for e in reply['exports']
        ]

    @contextlib.contextmanager
    def relay_on(self, url, *arguments):
        """Run an ordinary relay with an export for its back end."""
        home = pathlib.Path(tempfile.mkdtemp('', '', self.volume.directory))
        (home / 'secret').write_text(SECRET)
        arguments = f'--backend-secret-file={home / "secret"}', *arguments
        listen = f'127.0.0.1:{urllib.parse.urlsplit(url).port + 100}'
        with harness.Relay(url, home, *arguments, listen=listen) as relay:
            yield relay

    def roll_back_served(self, line):
        """The relay ends at that, and is started again."""
        relay = self.volume.relay
        reply = self.do(f'rollback {line}')
        assert reply['stopping'] and reply['changed']
        assert relay.wait() == 0
        relay.start()


def log_out(session):
    assert (
        session.ask(0x06 | rawiscsi.IMMEDIATE, rawiscsi.FINAL).header[2] == 0
    )


@contextlib.contextmanager
def session(url):
    """It logs out at its end, as a host that detaches does."""
    with rawiscsi.Initiator(url) as opened:
        yield opened.login((urllib.parse.urlsplit(url).username, SECRET))
        log_out(opened)


def write(url, data, offset=0):
    with session(url) as opened:
        opened.write(offset // 512, data)


def read(url, length, offset=0):
    with session(url) as opened:
        return opened.read(offset // 512, length // 512)


def serial(url):
    with session(url) as opened:
        inquiry = bytes([0x12, 1, 0x80, 0, 255]).ljust(16, b'\0')
        return opened.run(inquiry, 255).data
