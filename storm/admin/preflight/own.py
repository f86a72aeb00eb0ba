"""StorM's own parts."""

from collections.abc import Iterator
import pathlib

from oslo_config import cfg

from storm import db
from storm import model
from storm.admin.checks import Check
from storm.admin.checks import Finding
from storm.admin.checks import explain
from storm.admin.checks import failure
from storm.admin.checks import ok
from storm.admin.checks import warning
from storm.admin.site import Site
import storm.conf
from storm.pki import authority
from storm.rpc import conductor

#: So many boxes behind each gateway host are called.
_SAMPLE = 3


def _configuration(site: Site) -> Iterator[Finding]:
    conf, files = site.conf, _files(site.conf)
    ours = {group.name for group, _ in storm.conf.list_opts()}
    findings = []
    for file in files:
        sections: dict[str, dict[str, list[str]]] = {}
        cfg.ConfigParser(str(file), sections).parse()
        # That one takes the options of its auth_type too.
        for section in sorted(ours & sections.keys() - {'service_auth'}):
            findings += [
                warning(
                    f'{file} sets [{section}] {name}, which is no option',
                    'correct its name, or remove it',
                )
                for name in sections[section]
                if name not in conf[section]
            ]
    for group, options in storm.conf.list_opts():
        for option in options:
            try:
                conf[group.name][option.dest]
            except cfg.ConfigFileValueError as error:
                remedy = f'correct [{group.name}] {option.dest}'
                findings.append(failure(explain(error), remedy))
    if not files:
        remedy = 'write /etc/storm/storm.conf, or give --config-file'
        findings.append(failure('there is no file', remedy))
    yield from findings or [ok(', '.join(map(str, files)))]


def _files(conf: cfg.ConfigOpts) -> list[pathlib.Path]:
    files = [pathlib.Path(each).expanduser() for each in conf.config_file]
    for directory in conf.config_dirs:
        files += sorted(pathlib.Path(directory).glob('*.conf'))
    return files


def _drivers(site: Site) -> Iterator[Finding]:
    chosen = dict(site.conf.drivers)
    for option, name in chosen.items():
        if name != 'openstack':
            yield failure(
                f'{option} is {name!r}', f'set [drivers] {option} = openstack'
            )
    if set(chosen.values()) == {'openstack'}:
        yield ok('all are openstack')


def _database(site: Site) -> Iterator[Finding]:
    yield ok(f'at version {db.schema.version(site.database)}')


def _bus(site: Site) -> Iterator[Finding]:
    site.check_bus()
    yield ok('it takes messages')


def _conductors(site: Site) -> Iterator[Finding]:
    if site.answers(conductor.TOPIC, None, 'get_steering', host=''):
        yield ok('one answers')
    else:
        yield failure('none answers', CONDUCTORS.remedy)


def _steering_agents(site: Site) -> Iterator[Finding]:
    hosts = site.conf.conductor.gateway_hosts
    silent = site.silent_gateways(hosts)
    if not hosts:
        yield failure('no host is named', 'set [conductor] gateway_hosts')
    for host in hosts:
        if host in silent:
            yield failure(
                f'that of {host} does not answer',
                f'start storm-steering-agent there, with [steering] host = '
                f'{host}, or take the host out of [conductor] gateway_hosts',
            )
        else:
            yield ok(f'that of {host} answers')


def _authority(site: Site) -> Iterator[Finding]:
    file = pathlib.Path(site.conf.conductor.pki_dir, authority.FILE)
    if site.authority and file.stat().st_mode & 0o077:
        yield warning(
            f'other users may read the private key in {file}',
            f'chmod 600 {file}',
        )
    else:
        yield ok(str(file))


def _boxes(site: Site) -> Iterator[Finding]:
    """Only a call proves the route to a gateway, and the right authority."""
    with site.database.read() as tx:
        hosts = {chain.id: chain.gateway_host for chain in db.chains.list(tx)}
        boxes = db.middleboxes.list(tx, standby=False, deleting=False)
    samples: dict[str, list[model.Middlebox]] = {}
    online = model.OperatingStatus.ONLINE
    for each in sorted(boxes, key=lambda b: b.operating_status is not online):
        new = each.provisioning_status is model.ProvisioningStatus.CREATING
        if (host := hosts.get(each.chain_id)) and each.address and not new:
            samples.setdefault(host, []).append(each)
    for host, behind in sorted(samples.items()):
        answers = site.call_boxes(behind[:_SAMPLE])
        if all(isinstance(each, Exception) for each in answers):
            yield failure(
                f'none answers behind {host}: {answers[0]}', BOXES.remedy
            )
        else:
            yield ok(f'one answers behind {host}')
    if not samples:
        yield ok('there is none to call yet')


CONFIGURATION = Check('Configuration', _configuration)
DRIVERS = Check('Drivers', _drivers)
DATABASE = Check(
    'Database',
    _database,
    'see to [database] connection and its server; then "storm-manage db sync"',
)
BUS = Check(
    'Message bus', _bus, 'see to [DEFAULT] transport_url and its broker'
)
CONDUCTORS = Check(
    'Conductors', _conductors, 'start storm-conductor, or read its log', (BUS,)
)
STEERING_AGENTS = Check('Steering agents', _steering_agents, needs=(BUS,))
AUTHORITY = Check(
    'Authority',
    _authority,
    'copy authority.pem from another controller or a backup, and run this as '
    "the conductor's user; in a new cloud, start the first conductor, which "
    'makes it',
)
BOXES = Check(
    'Middle-boxes',
    _boxes,
    'let this host reach TCP ports 9443 to 9474 on the storage network, and '
    "give it the other conductors' authority.pem",
    (DATABASE, AUTHORITY),
)
