"""Whether this release can take over from the one that has been running."""

from collections.abc import Iterator
import functools

from oslo_upgradecheck import common_checks
from oslo_upgradecheck import upgradecheck

from storm import db
from storm import model
from storm import policies
from storm.admin import checks
from storm.admin.checks import Check
from storm.admin.checks import Finding
from storm.admin.checks import failure
from storm.admin.checks import warning
from storm.admin.preflight import own
from storm.admin.site import Site
from storm.model import errors
from storm.model import pipeline
from storm.rpc import box

#: Of each check, so many findings are shown.
MOST_SHOWN = 10


def _policy(site: Site) -> Iterator[Finding]:
    enforcer = policies.enforcer(site.conf)
    for name in sorted(enforcer.file_rules.keys() - enforcer.registered_rules):
        if name.startswith('storm:'):
            yield warning(
                f'the policy overrides {name}, which is no rule',
                'correct its name, or remove it',
            )
    if not enforcer.check_rules():
        yield failure(
            'a rule refers to one that does not exist, or to itself',
            'run this with --debug to have it named',
        )


def _chains(site: Site) -> Iterator[Finding]:
    with site.database.read() as tx:
        types = functools.cache(functools.partial(db.plugins.catalogue, tx))
        for chain in db.chains.list(tx, deleting=False):
            try:
                pipeline.check(
                    chain.services, chain.mode, types(chain.project_id)
                )
            except errors.StormError as error:
                yield failure(
                    f'this release refuses chain {chain.id}: {error}',
                    'have its services changed under the earlier release',
                )


def _unfinished(site: Site) -> Iterator[Finding]:
    with site.database.read() as tx:
        chains = db.chains.list(tx)
        bindings = db.bindings.list(tx)
        conversions = db.conversions.list(tx)
    remedy = 'let it end before you replace a middle-box or a gateway'
    for chain in chains:
        if chain.outgoing_services is not None:
            yield warning(
                f'chain {chain.id} is changing its services, and its I/O may '
                'be paused',
                'start a conductor soon',
            )
    for binding in bindings:
        if binding.rotation:
            text = f'volume {binding.volume_id} is changing its key'
            yield warning(text, remedy)
    for each in conversions:
        if not each.finished:
            yield warning(f'{each.direction} {each.id} is unfinished', remedy)


def _boxes(site: Site) -> Iterator[Finding]:
    with site.database.read() as tx:
        boxes = [
            each
            for each in db.middleboxes.list(tx, deleting=False)
            if each.provisioning_status
            is not model.ProvisioningStatus.CREATING
        ]
    answers = site.call_boxes(boxes) if boxes else []
    for record, answer in zip(boxes, answers, strict=True):
        name = f'server storm-box-{record.id}'
        if isinstance(answer, Exception):
            yield warning(
                f'{name} does not answer: {answer}',
                f'see "openstack storm chain show {record.chain_id}"',
            )
        elif answer.revision != box.REVISION:
            image = "its tenant's" if record.image else 'the'
            yield warning(
                f'{name} runs revision {answer.revision} of the agent, and '
                f'this release has {box.REVISION}',
                f'renew {image} image, and replace the box at a quiet time',
            )


CHECKS = (
    own.CONFIGURATION,
    Check('Policy', _policy, 'correct the policy file'),
    own.DATABASE,
    Check('Stored chains', _chains, needs=(own.DATABASE,)),
    Check('Work under way', _unfinished, needs=(own.DATABASE,)),
    Check('Middle-boxes', _boxes, own.AUTHORITY.remedy, (own.DATABASE,)),
)


class Commands(upgradecheck.UpgradeCommands):
    """Shows the checks as every OpenStack service does."""

    def __init__(self, site: Site) -> None:
        results = checks.run(CHECKS, site)
        self._upgrade_checks = (
            *(
                (check.name, (_convert, {'result': result}))
                for check, result in results.items()
            ),
            (
                'Policy file format',
                (common_checks.check_policy_json, {'conf': site.conf}),
            ),
        )


def _convert(_: Commands, result: checks.Result) -> upgradecheck.Result:
    amiss = [each for each in result.findings if each.code]
    sentences = [
        f'{each.text} ({each.remedy}).' if each.remedy else f'{each.text}.'
        for each in amiss[:MOST_SHOWN]
    ]
    if len(amiss) > MOST_SHOWN:
        sentences.append(f'And {len(amiss) - MOST_SHOWN} more.')
    details = model.printable(' '.join(sentences)) or None
    return upgradecheck.Result(checks.worst([result]), details)
