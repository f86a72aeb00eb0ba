"""/v1/bindings: where a mistake loses data, so most of this is refusals."""

import base64
import dataclasses

import webob

from storm import db
from storm import model
from storm.api import paging
from storm.api import request
from storm.api import schemas
from storm.api import views
from storm.api.handlers import wanted
from storm.drivers import errors as driver_errors
from storm.model import catalogue
from storm.model import errors
from storm.model import pipeline
from storm.policies import binding as rules

MAX_PER_CHAIN = 256


def index(req: request.Request) -> webob.Response:
    req.authorize(rules.LIST)
    return paging.page(req, 'bindings', db.bindings, views.binding)


def show(req: request.Request, binding_id: str) -> webob.Response:
    with req.database.read() as tx:
        binding = req.fetch(tx, db.bindings, binding_id, rules.SHOW)
    return request.ok(binding=views.binding(req, binding))


def create(req: request.Request) -> webob.Response:
    req.authorize(rules.CREATE)
    body = req.body(schemas.BINDING_CREATE)
    with req.database.read() as tx:
        chain = req.fetch(tx, db.chains, body['chain_id'], rules.CREATE)
    volume = req.backend.volumes.find(chain.project_id, body['volume'])
    binding = model.Binding(
        project_id=chain.project_id,
        chain_id=chain.id,
        volume_id=volume.id,
        volume_name=volume.name,
        adopt=body.get('adopt', False),
    )
    if 'passphrase' in body:
        passphrase = _decode(body['passphrase'])
        binding = _record_with_key(req, binding, passphrase)
    else:
        _record(req, binding)
    return _accepted(req, binding)


def delete(req: request.Request, binding_id: str) -> webob.Response:
    asked = req.query.get('disposition')
    with req.database.read() as tx:
        binding = req.fetch(tx, db.bindings, binding_id, rules.DELETE)
    if (asked or binding.disposition) == model.Disposition.KEEP:
        _check_key_is_stored(req, binding)
    with req.database.write() as tx:
        binding = wanted.lock(req, tx, db.bindings, binding_id, rules.DELETE)
        if db.splices.count(tx, binding_id=binding.id, deleting=False):
            raise errors.VolumeAttached(
                f'{_volume(binding)} is attached; detach it first'
            )
        disposition = _disposition(
            db.chains.bump(tx, binding.chain_id),
            binding,
            model.Disposition(asked) if asked else binding.disposition,
        )
        binding = wanted.delete(
            tx, db.bindings, binding, disposition=disposition
        )
    return _accepted(req, binding)


def _check_key_is_stored(req: request.Request, binding: model.Binding) -> None:
    """A box forgets the key of a volume that leaves, last copy or not."""
    formatted = binding.format_state is model.FormatState.FORMATTED
    if not (formatted and binding.key_ref):
        return
    try:
        req.backend.keys.fetch(binding.project_id, binding.key_ref)
    except driver_errors.NotFound as error:
        raise errors.KeyMissing(
            f'cannot keep the data on {_volume(binding)}: {error}. Restore '
            'the key, or attach the volume and copy the data off while its '
            'middle-box still runs, which may hold the last copy of the key. '
            'To remove the volume without a key, use --abandon-data'
        ) from None


def _decode(text: str) -> bytes:
    try:
        passphrase = base64.b64decode(text, validate=True)
    except ValueError:
        raise errors.Invalid('the passphrase must be in base64') from None
    if not 0 < len(passphrase) <= catalogue.MAX_PASSPHRASE_BYTES:
        raise errors.Invalid(
            f'a passphrase has 1 to {catalogue.MAX_PASSPHRASE_BYTES} bytes'
        )
    return passphrase


def _record_with_key(
    req: request.Request, binding: model.Binding, passphrase: bytes
) -> model.Binding:
    if not binding.adopt:
        raise errors.Invalid(
            'a passphrase is only for adopting a volume; StorM makes the key '
            'of a volume that it formats'
        )
    keys = req.backend.keys
    key_ref = keys.store(binding.project_id, binding.id, passphrase)
    binding = dataclasses.replace(binding, key_ref=key_ref)
    try:
        _record(req, binding)
    except errors.StormError:
        # Only after a refusal: a commit that seemed to fail may have landed.
        keys.delete(binding.project_id, key_ref)
        raise
    return binding


def _record(req: request.Request, binding: model.Binding) -> None:
    with req.database.write() as tx:
        chain = db.chains.lock(tx, binding.chain_id)
        wanted.refuse_if_deleting(chain, 'chain')
        if db.bindings.count(tx, chain_id=chain.id) >= MAX_PER_CHAIN:
            raise errors.LimitReached(
                f'a chain carries at most {MAX_PER_CHAIN} volumes'
            )
        try:
            db.bindings.add(tx, binding)
        except errors.Duplicate:
            raise errors.VolumeBound(
                f'{_volume(binding)} is already in a chain; remove it from '
                'that chain first, even if adding it failed'
            ) from None
        _check_key(tx, chain, binding)
        db.chains.bump(tx, chain.id)


def _check_key(
    tx: db.Transaction, chain: model.Chain, binding: model.Binding
) -> None:
    if not pipeline.needs_key(chain.services):
        if binding.key_ref:
            raise errors.Invalid(
                f'chain {chain.name!r} does not encrypt, so it takes no '
                'passphrase'
            )
    elif binding.adopt and not binding.key_ref:
        if not db.kept_keys.count(
            tx, project_id=binding.project_id, volume_id=binding.volume_id
        ):
            raise errors.Invalid(
                f'StorM has kept no key for {_volume(binding)}; to adopt '
                'it, give its passphrase (--key-file)'
            )


def _disposition(
    chain: model.Chain,
    binding: model.Binding,
    asked: model.Disposition | None,
) -> model.Disposition | None:
    """Decide what happens to the data, never going further than asked."""
    if binding.format_state is model.FormatState.ERASED:
        return binding.disposition
    destroy = asked is model.Disposition.DESTROY
    if not binding.format_state.touched:
        # What is on the volume was never StorM's to destroy.
        return None if destroy else asked
    if not pipeline.formats(chain.services):
        if destroy:
            raise errors.Invalid(
                f'chain {chain.name!r} stores data as it is, so there is no '
                'key or format to destroy; remove the volume without '
                '--destroy-data, then delete it'
            )
    elif asked is None:
        raise errors.DispositionRequired(
            f'the data on {_volume(binding)} cannot be read without its '
            'chain; say whether to keep it, so that it can be adopted again '
            '(--keep-data), or to destroy it (--destroy-data)'
        )
    return asked


def _volume(binding: model.Binding) -> str:
    return f'volume {binding.volume_name or binding.volume_id!r}'


def _accepted(req: request.Request, binding: model.Binding) -> webob.Response:
    req.backend.conductor.wake(binding.chain_id)
    return request.accepted(binding=views.binding(req, binding))
