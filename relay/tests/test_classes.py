"""How classes travel: through a stack, around its services, between relays."""

import contextlib

import classified
from classified import BASE
from classified import BLOCK
from classified import COPY
from classified import JOURNAL
from classified import MAP
import plugins
import pytest
import rawiscsi

import harness

MIB = harness.MIB
DATA = bytes(range(256)) * 16

#: Follows each write with a late class, and ends it with the result of that.
TELLER = """
static struct storm_disk *below;
static struct storm_gate *gate;

static int create(struct storm_stage *stage, void **self,
                  struct storm_error *error)
{
    below = storm_stage_below(stage);
    storm_gate_new(below, &gate, error);
    storm_gate_close(gate, NULL, NULL);
    return 0;
}

static void told(void *write, struct storm_io *io, int err)
{
    storm_io_free(io);
    storm_io_complete(write, err);
}

static void submit(void *self, struct storm_io *io)
{
    if (io->op != STORM_WRITE)
        return storm_io_forward(below, io);

    struct storm_io *late =
        storm_io_new(STORM_CLASSIFY, io->offset, io->length, NULL);
    late->io_class = 7;
    late->hints = STORM_HINT_COPY;
    storm_io_submit(below, late, told, io);
}

static void destroy(void *self)
{
    storm_gate_free(gate);
}
"""
#: Takes all that is no read or flush for a write, as released plugins may.
WARY = """
static void submit(void *stage, struct storm_io *io)
{
    if (io->op == STORM_READ || io->op == STORM_FLUSH)
        storm_io_forward(storm_stage_below(stage), io);
    else
        storm_io_complete(io, -5);
}
"""
BEFORE_CLASSES = (
    '.abi_major = 1, .size = offsetof(struct storm_service, wants_classes)'
)


@pytest.fixture
def teller(tmp_path):
    """A service that turns writes into late classes, at a closed gate."""
    fields = '.create = create, .submit = submit, .destroy = destroy'
    fields = f'STORM_ABI, .name = "teller", {fields}'
    return f'--service={plugins.build(tmp_path / "teller.so", fields, TELLER)}'


@contextlib.contextmanager
def serving(url, directory, *services, **options):
    with (
        harness.Relay(url, directory, *services, **options) as relay,
        rawiscsi.Initiator(relay.url) as session,
    ):
        yield relay, session.login()


@pytest.mark.parametrize(
    'fields, arrives',
    [
        ('STORM_ABI, .submit = submit, .ops = STORM_ALL_OPS', True),
        (f'{BEFORE_CLASSES}, .submit = submit, .ops = ~0ull', True),
        ('STORM_ABI, .pass = pass, .traits = STORM_TRANSFORMS', True),
        ('STORM_ABI, .submit = submit, .traits = STORM_TRANSFORMS', False),
        ('STORM_ABI, .submit = submit, .traits = STORM_KEEPS_FORMAT', False),
    ],
)
def test_a_late_class_reaches_only_those_who_know_it(
    tap, tmp_path, teller, log, fields, arrives
):
    code = WARY + plugins.PASS % ''
    wary = plugins.build(tmp_path / 'w.so', f'{fields}, .name = "w"', code)
    off = '--service=insight,source=off'
    services = off, teller, f'--service={wary}', log.service
    with serving(tap.url, tmp_path, *services) as (_, session):
        tap.requests.clear()
        classified.write(session, 8192, DATA)
        assert not any(pdu.opcode == rawiscsi.COMMAND for pdu in tap.requests)

    told = [('classify', 8192, BLOCK, 7, COPY)]
    assert log.requests('classify', 'write') == (told if arrives else [])


def test_encrypt_shifts_a_late_class(
    formatted, tmp_path, teller, encrypt, log
):
    services = teller, *encrypt, log.service
    with serving(formatted.url, tmp_path, *services) as (_, session):
        classified.write(session, 8192, DATA)
    assert log.requests('classify', 'write') == [
        ('classify', 16 * MIB + 8192, BLOCK, 7, COPY)
    ]


def test_classes_and_hints_ride_between_relays(tap, tmp_path, log):
    hinted = [
        (io_class, hints)
        for hints in (BASE, COPY, BASE | COPY)
        for io_class in (*range(6), 32)
    ]
    marks = [(io_class, 0) for io_class in range(33)]
    marks += [(5, JOURNAL), (5, MAP), *hinted, *[(0, 0)] * 8]
    with (
        harness.Relay(
            tap.url, tmp_path, log.service, listen='127.0.0.1:3263'
        ) as later,
        serving(later.url, tmp_path) as (_, session),
    ):
        log.forget()
        for group in range(64):
            classified.write(session, 8 * MIB, DATA, group)
            cdb = rawiscsi.cdb_10(rawiscsi.READ_10, 8 * MIB // 512, 8)
            cdb = classified.in_group(cdb, group)
            assert session.run(cdb, BLOCK).data == DATA

    for op in 'read', 'write':
        assert [request[3:] for request in log.requests(op)] == marks
    to_tgt = tap.commands(rawiscsi.READ_10, rawiscsi.WRITE_10)
    assert len(to_tgt) >= 128
    assert {cdb[6] for cdb in to_tgt} == {0}


def test_a_guess_of_metadata_does_not_ride_on_a_write(volume, tmp_path, log):
    guessing = """
        static void submit(void *stage, struct storm_io *io)
        {
            io->hints |= STORM_HINT_PROVISIONAL;
            storm_io_forward(storm_stage_below(stage), io);
        }
    """
    fields = 'STORM_ABI, .name = "guessing", .submit = submit'
    service = f'--service={plugins.build(tmp_path / "g.so", fields, guessing)}'
    with (
        harness.Relay(
            volume.url, tmp_path, log.service, listen='127.0.0.1:3263'
        ) as later,
        serving(later.url, tmp_path, service) as (_, session),
    ):
        for group in 4, 5:
            classified.write(session, 8 * MIB, DATA, group)
    assert [request[3:] for request in log.requests('write')] == [
        (4, 0),
        (0, 0),
    ]


def test_only_a_relay_is_asked_to_pass_its_cache(tap, tmp_path):
    uncached = """
        static void submit(void *stage, struct storm_io *io)
        {
            if (io->op == STORM_READ)
                printf("flags %u\\n", io->flags);
            storm_io_forward(storm_stage_below(stage), io);
        }
    """
    fields = 'STORM_ABI, .name = "flags", .submit = submit'
    service = f'--service={plugins.build(tmp_path / "f.so", fields, uncached)}'
    with (
        harness.Relay(
            tap.url, tmp_path, service, listen='127.0.0.1:3263'
        ) as later,
        serving(later.url, tmp_path) as (_, session),
    ):
        for dpo in 0x10, 0:
            session.run(rawiscsi.cdb_10(rawiscsi.READ_10, 0, 1, dpo), 512)
        assert later.process.output.endswith('flags 2\nflags 0\n')
    assert [cdb[1] for cdb in tap.commands(rawiscsi.READ_10)] == [0, 0]


def test_a_plugin_sets_classes(volume, tmp_path, log):
    setter = f'{plugins.example("classes")},set=9,offset=1M,length=1M'
    services = f'--service={setter}', log.service
    with serving(volume.url, tmp_path, *services) as (relay, session):
        for offset in MIB - BLOCK, MIB, 2 * MIB:
            classified.write(session, offset, DATA)
        counted = classified.by_class(
            classified.status(relay), 'written_bytes'
        )
    assert [write.io_class for write in log.requests('write')] == [0, 9, 0]
    assert counted == {0: 2 * BLOCK, 9: BLOCK}


def test_insight_comes_unasked_only_where_it_is_wanted(volume, tmp_path, log):
    def status_with(*services):
        with harness.Relay(volume.url, tmp_path, *services) as relay:
            status = relay.control('status')
            assert {event['service'] for event in relay.events()} == {'relay'}
        source = status['insight'] and status['insight']['source']
        return [service['name'] for service in status['services']], source

    unwilling = f'--service={plugins.example("classes")}'
    assert status_with(unwilling) == (['classes'], None)
    assert status_with(*[unwilling] * 15, log.service) == (
        ['classes'] * 16,
        'view',
    )
    assert status_with('--service=insight,source=off', log.service) == (
        ['insight', 'classes'],
        'off',
    )


def test_a_plugin_of_that_name_keeps_its_commands(volume, tmp_path, log):
    code = """
        int command(void *self, const char *action, const char *argument,
                    struct storm_report *report, struct storm_error *error)
        {
            return storm_fail(error, 22, "it is mine");
        }
    """
    fields = 'STORM_ABI, .name = "insight", .pass = pass, .command = command'
    plugin = plugins.build(tmp_path / 'i.so', fields, code + plugins.PASS % '')
    services = log.service, f'--service={plugin}'
    with harness.Relay(volume.url, tmp_path, *services) as relay:
        reply = relay.control('service', service='insight', action='reset')
        assert reply['error'] == 'it is mine'
        assert classified.status(relay)['source'] == 'view'


@pytest.mark.parametrize('named', [True, False])
def test_insight_only_works_for_a_guest(tgtd, volume, tmp_path, log, named):
    """Whatever else the relay does, it does as it would without."""
    plain = tgtd.add_target('plain', 8 * MIB)
    target = tgtd.add_target('small', 8 * MIB)
    harness.run('mke2fs', '-qF', '-text4', plain.path)

    def requests_with(*services):
        with target.path.open('r+b') as image:
            image.write(bytes(8 * MIB))
        seen = []
        for action in '--format', f'--import={plain.url}', '--check':
            harness.run_relay(action, *services, log.service, target.url)
            seen.append(sorted(log.requests()))
            log.forget()
        return seen

    expected = requests_with('--service=insight,source=off')
    assert expected[1] and not any(write.io_class for write in expected[1])
    insight = ['--service=insight'] if named else []
    assert requests_with(*insight) == expected


@pytest.mark.parametrize(
    'service, reason',
    [
        ('insight,class=/etc', 'a colon and a path or glob'),
        ('insight,class=33:/etc', 'a number from 0 to 32'),
        (f'insight,class={2**64 + 1}:/etc', 'a number from 0 to 32'),
        ('insight,class=1:/a,class=1:', 'class: a path is empty'),
        ('insight' + ',class=1:/a' * 257, 'at most 256 times'),
        ('insight,memory=1K', 'memory must be a whole number from 1048576'),
        ('insight --insight-memory=x', 'memory must be a whole number'),
        ('insight,source=tap', 'source=tap needs tap=SOCKET'),
        ('insight,source=view,tap=s', 'does not go with source=view'),
        ('insight,tap=' + 'x' * 108, 'must have 1 to 107 bytes'),
        ('encrypt --service=insight', 'must come before encrypt'),
    ],
    ids=lambda value: value[:24],
)
def test_bad_options_are_refused(refusal, service, reason):
    services = f'--service={service}'.split()
    with harness.private_network():
        line = refusal('--check', *services, 'iscsi://127.0.0.1/iqn.a/1')
    assert reason in line
