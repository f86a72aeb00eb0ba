"""A chain's path, as the client reads it and as ``chain show`` draws it."""

import dataclasses
import locale

import pytest
import wcwidth

from storm import db
from storm import model
from storm.api import microversion
from storm.client import path
from storm.client.path import Health
from storm.osc import drawing

DRAWN = """\
Path of chain vault, in active mode                    ! degraded

  ● VM with volume attached                            ✓ attached
  │
  ● ingress gateway                                    ✓ online
  │
┌─┴───────────────────────────────────────────────────────────────────────────┐
│ │ middle-box 0                                       ✓ online               │
│ ● monitor (rules=<1 alert>, watch=/etc)              ! misses files         │
│ │   idle: partition 2 holds XFS                                             │
└─┬───────────────────────────────────────────────────────────────────────────┘
  │
┌─┴───────────────────────────────────────────────────────────────────────────┐
│ │ middle-box 1                                       ✓ online               │
│ ● encrypt (box=own)                                  ✓ running              │
│ ● replicate (copies=3)                               ! degraded             │
└─┬───────────────────────────────────────────────────────────────────────────┘
  │
  ● egress gateway                                     ✓ online
  │
  ├─ volume attached, 1 GiB                            ! degraded
  │  ├─ original attached on a                         ✓ in sync
  │  ├─ copy attached-first on b                       … rebuilding 75%
  │  ├─ copy attached-second on c                      ✗ failed
  │  │    it is away
  │  └─ witness attached-witness on a                  ✓ in sync
  └─ volume idle, 1 GiB                                ✓ online
"""


@pytest.fixture
def busy(database, world, replicate):
    """Chain "vault" on two boxes, with a copy away and another half built."""
    stack = tuple(
        map(
            model.Service.parse,
            (
                'monitor,rules=alert /a,watch=/etc',
                'encrypt,box=own',
                'replicate,copies=3',
            ),
        )
    )
    members = replicate(world.attached, 'degraded', ['second'])
    online = {'operating_status': 'ONLINE'}
    with database.write() as tx:
        db.chains.update(
            tx, world.chain.id, services=stack, operating_status='DEGRADED'
        )
        db.middleboxes.update(
            tx, world.middlebox.id, services=stack[:1], **online
        )
        second = dataclasses.replace(
            db.middleboxes.get(tx, world.middlebox.id),
            id=model.new_id(),
            position=1,
            services=stack[1:],
        )
        db.middleboxes.add(tx, second)
        db.bindings.update(tx, world.attached.id, operating_status='DEGRADED')
        db.bindings.update(
            tx,
            world.idle.id,
            coverage='partial',
            coverage_reason='partition 2 holds XFS',
            **online,
        )
        db.members.update(
            tx,
            members.first.id,
            state='rebuilding',
            bytes_left=1,
            bytes_total=4,
        )


@pytest.fixture
def read(api, world):
    def of(chain=world.chain, token='member'):
        storm = api.client(token)
        return path.read(storm, storm.chains.get(chain.id))

    return of


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setenv('COLUMNS', '80')
    monkeypatch.setattr(locale, 'getencoding', lambda: 'UTF-8')


def test_a_pipe_gets_the_table_or_the_drawing(storm, busy, terminal):
    assert storm('chain show vault --path') == DRAWN
    table = storm('chain show vault')
    assert table.endswith('-+\n') and 'ingress' not in storm.said
    assert 'leave out' in storm('chain show vault --path -f json', status=2)


def test_a_terminal_gets_both(storm, busy, terminal, monkeypatch):
    monkeypatch.setattr('sys.stdout.isatty', lambda: True)
    monkeypatch.setenv('TERM', 'xterm')
    monkeypatch.delenv('NO_COLOR', raising=False)
    coloured = storm('chain show vault').partition('-+\n\n')[2]
    assert coloured != wcwidth.strip_sequences(coloured) == DRAWN
    for options in '-f value', '-f json', '-f shell', '-c name':
        assert 'ingress' not in storm(f'chain show vault {options}')

    monkeypatch.setenv('NO_COLOR', '1')
    monkeypatch.setattr(locale, 'getencoding', lambda: 'ANSI_X3.4-1968')
    plain = storm('chain show vault --path')
    assert plain.isascii() and len(plain) == len(DRAWN)


def test_an_admin_sees_the_hosts_of_any_project(read, busy):
    own, seen = read(), read(token='admin')
    assert (own.vms[0].host, own.ingress.host) == (None, None)
    assert (seen.vms[0].host, seen.egress.host) == ('compute-1', 'gateway-1')
    assert (seen.boxes, seen.volumes) == (own.boxes, own.volumes)


@pytest.mark.parametrize(
    ('provisioning', 'operating', 'box', 'gateways'),
    [
        ('ACTIVE', 'ONLINE', Health.OK, Health.OK),
        ('ACTIVE', 'DEGRADED', Health.DEGRADED, Health.DEGRADED),
        ('ACTIVE', 'UNKNOWN', Health.UNKNOWN, Health.UNKNOWN),
        ('ACTIVE', 'OFFLINE', Health.FAILED, Health.UNKNOWN),
        ('CREATING', 'OFFLINE', Health.BUSY, Health.UNKNOWN),
        ('UPDATING', 'ONLINE', Health.BUSY, Health.OK),
        ('ERROR', 'ONLINE', Health.DEGRADED, Health.OK),
        ('ERROR', 'OFFLINE', Health.FAILED, Health.UNKNOWN),
    ],
)
def test_health(read, database, world, provisioning, operating, box, gateways):
    with database.write() as tx:
        db.middleboxes.update(
            tx,
            world.middlebox.id,
            provisioning_status=provisioning,
            operating_status=operating,
        )
    seen = read()
    assert seen.boxes[0].health == seen.boxes[0].services[0].health == box
    assert seen.ingress.health == seen.egress.health == gateways


def test_a_standby_box_is_not_in_the_path(read, database, world):
    with database.write() as tx:
        db.middleboxes.update(tx, world.middlebox.id, standby=True)
    seen = read()
    assert [box.id for box in seen.boxes] == [None]
    drawn = drawing.Pen().draw(seen)
    assert 'middle-box 0 (encrypt)' in drawn.partition('Beside the path')[2]


def test_a_server_that_speaks_only_1_0(read, busy, monkeypatch):
    monkeypatch.setattr(microversion, 'VERSIONS', ('1.0',))
    assert [len(volume.stores) for volume in read().volumes] == [1, 1]


@pytest.mark.parametrize('encoding', ['utf-8', 'iso8859-1', 'ascii'])
def test_any_text_stays_inside_the_drawing(
    read, database, world, busy, encoding
):
    text = 'é日本\x1b[2J\n\u202e ' * 6 + 'x' * 90
    service = model.Service('monitor', (('watch', text),))
    with database.write() as tx:
        db.middleboxes.update(
            tx, world.middlebox.id, status_reason=text, services=(service,)
        )
        db.bindings.update(tx, world.attached.id, volume_name=text)
    seen = read()
    for asked, width in (10, drawing.NARROWEST), (200, 79):
        drawn = drawing.Pen(asked, encoding).draw(seen)
        lines = drawn.encode(encoding).decode(encoding).splitlines()
        assert all(line.isprintable() for line in lines)
        assert max(map(wcwidth.width, lines)) == width
        framed = [line for line in lines if line[:1] in ('|', '│')]
        assert {wcwidth.width(line) for line in framed} == {width}
        coloured = drawing.Pen(asked, encoding, colour=True).draw(seen)
        assert coloured != wcwidth.strip_sequences(coloured) == drawn
