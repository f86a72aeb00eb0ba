"""A volume at work in a chain, with names that are fit for the manual."""

import contextlib
import shlex

from storm.tests.cloud import users
from storm.tests.cloud.dashboard.browser import MARKUP

CHAINS = '/project/storm_chains/'
INCIDENTS = '/project/storm_incidents/'
SERVICES = [
    {
        'name': 'monitor',
        'options': {'watch': '/invoices/**', 'ransomware': 'hold'},
    },
    *users.ENCRYPT,
    {'name': 'replicate', 'options': {'copies': '3', 'rebuild-rate': '1M'}},
]
#: Shell words for names that a page might garble, and how it is to show them.
ODD_NAMES = {
    shlex.quote(MARKUP): MARKUP,
    "$(printf 'caf\\351.txt')": r'caf\xe9.txt',
    "$(printf 'a\\342\\200\\256txt.exe')": r'a\xe2\x80\xaetxt.exe',
}
POPULATE = f"""
mkdir invoices; cd invoices
for file in {' '.join(ODD_NAMES)} $(seq 101 127 | sed 's/.*/2026-&.txt/'); do
    yes 'To be paid within thirty days.' | head -c 16384 >"$file"
done
sync
"""
SCRAMBLE = """
(
    for file in invoices/[!2]* invoices/2*; do
        dd if=/dev/urandom of="$file" bs=16k count=1 conv=notrunc,fsync
    done
) >/dev/null 2>&1 &
"""
_WORK = """
touch /tmp/working
(
    while [ -e /tmp/working ]; do
        dd if=/dev/zero of=ledger.db bs=32k count=$((RANDOM % 16 + 4)) \\
            oflag=direct conv=notrunc
        dd if=ledger.db of=/dev/null bs=8k count=$((RANDOM % 48 + 8)) \\
            iflag=direct
        sleep 2
    done
    cd /; touch /tmp/rested
) >/dev/null 2>&1 &
"""
_REST = """
rm /tmp/working
until rm /tmp/rested 2>/dev/null; do sleep 1; done
"""


class Scene:
    """It borrows the shared chain and server until ``stack`` is closed."""

    def __init__(self, user, chain, guest, stack):
        self._user, self._guest, self.chain = user, guest, chain
        stack.callback(user.change, chain, users.ENCRYPT)
        user.change(chain, SERVICES)
        self.volume = user.create_volume(name='ledger')
        stack.callback(user.delete_volume, self.volume)
        self.binding = user.bind(chain, self.volume)
        self.chain_page = f'{CHAINS}{chain["id"]}/'
        self.volume_page = f'{CHAINS}volumes/{self.binding["id"]}/'
        stack.enter_context(
            self.named('accounts', 'For the finance team', 'ledger', 'erp-1')
        )
        #: Runs a script at the root of the volume.
        self.run = stack.enter_context(guest.mounted(self.volume, blank=True))
        self.run(POPULATE)
        self.run(_WORK)
        stack.callback(guest.run, _REST)

    @contextlib.contextmanager
    def named(self, *names):
        """Rename the chain, its description, the volume and the server."""
        user = self._user
        chain = user.storm.chains.get(self.chain['id'])
        volume = user.cinder.get_volume(self.volume.id)
        server = self._guest.server
        try:
            self._rename(*names)
            yield
        finally:
            self._rename(
                chain['name'], chain['description'], volume.name, server.name
            )

    def _rename(self, chain, description, volume, server):
        user = self._user
        user.storm.chains.update(
            self.chain['id'], name=chain, description=description
        )
        user.cinder.update_volume(self.volume.id, name=volume)
        user.nova.update_server(self._guest.id, name=server)
