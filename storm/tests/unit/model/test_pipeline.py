import itertools

import pytest

from storm import model
from storm.model import catalogue
from storm.model import errors
from storm.model import pipeline
from storm.model.catalogue import BUILT_IN


def stack(text):
    return [model.Service.parse(part) for part in text.split()]


@pytest.mark.parametrize(
    'text',
    [
        '',
        'encrypt',
        'encrypt,sector-size=4096,discard=on',
        'monitor insight,class=32:*.gpg,class=0:/var/log dedup encrypt cache',
        'cache,size=1T,policy=lru,shares=0:0:100,prefetch=0 disperse',
        'monitor,ransomware=hold dedup encrypt cache,write=back',
    ],
)
def test_stacks_that_run(text):
    pipeline.check(stack(text), model.Mode.ACTIVE, BUILT_IN)


@pytest.mark.parametrize(
    ('text', 'error', 'cause'),
    [
        ('zip', errors.InvalidService, "no service type 'zip'"),
        ('/tmp/plugin.so', errors.InvalidService, 'no service type'),
        ('encrypt,cipher=des', errors.InvalidService, 'no option'),
        ('encrypt,sector-size=5120', errors.InvalidService, '512 or 4096'),
        ('encrypt,discard=on,discard=off', errors.InvalidService, 'once'),
        ('encrypt encrypt', errors.InvalidOrder, 'once'),
        ('encrypt monitor', errors.InvalidOrder, 'plaintext'),
        ('encrypt replicate,only=/a', errors.InvalidOrder, 'plaintext'),
        ('cache encrypt', errors.InvalidOrder, 'after encrypt'),
        ('replicate encrypt', errors.InvalidOrder, 'last'),
        ('replicate disperse', errors.InvalidOrder, 'not both'),
        ('cache monitor', errors.InvalidOrder, 'before cache'),
        ('cache insight', errors.InvalidOrder, 'uses classes'),
        ('cache,write=back replicate', errors.InvalidOrder, 'come last'),
        (
            'monitor,ransomware=hold cache,write=back',
            errors.InvalidService,
            'snapshots would lack',
        ),
        ('encrypt insight', errors.InvalidOrder, 'plaintext'),
        ('insight,source=tap', errors.InvalidService, 'view or off'),
        ('insight,class=33:/a', errors.InvalidService, 'from 0 to 32'),
        ('insight,class=4:/a/../b', errors.InvalidService, 'cannot have'),
        ('insight' + ',class=0:/a' * 257, errors.InvalidService, 'most 256'),
        ('cache,size=1023K', errors.InvalidService, 'from 1M to 1T'),
        ('cache,size=2T', errors.InvalidService, 'from 1M to 1T'),
        ('cache,prefetch=9M', errors.InvalidService, 'at most 8M'),
        ('cache,shares=1:2:3', errors.InvalidService, 'add up to 100'),
    ],
)
def test_refusals_name_the_cause(text, error, cause):
    with pytest.raises(error, match=cause):
        pipeline.check(stack(text), model.Mode.ACTIVE, BUILT_IN)


@pytest.mark.parametrize(
    'text',
    [
        'encrypt,key-file=/etc/key',
        'monitor,state=/state',
        'replicate,replica=iscsi://192.0.2.1/iqn/1',
        'replicate,state=/state',
        'cache,file=/dev/vda',
        'cache,write=back,log=iscsi://192.0.2.1/iqn/1',
        'insight,tap=/run/tap',
        'disperse,member=iscsi://192.0.2.1/iqn/1',
    ],
)
def test_files_and_urls_are_refused(text):
    with pytest.raises(errors.InvalidService, match='local file or a URL'):
        pipeline.check(stack(text), model.Mode.ACTIVE, BUILT_IN)


def test_every_order_of_every_service():
    """An order is accepted just when each service sees what it must."""
    everything = [kind.name for kind in catalogue.SERVICE_TYPES]
    for length in range(len(everything) + 1):
        for names in itertools.permutations(everything, length):
            sound, plaintext, fanned_out = True, True, False
            for name in names:
                sound &= not fanned_out
                sound &= plaintext or name not in (
                    'monitor',
                    'insight',
                    'dedup',
                )
                if name == 'cache' and 'encrypt' in names:
                    sound &= names.index('encrypt') < names.index(name)
                above = set(names[: names.index(name)])
                sound &= name != 'monitor' or not above & {'cache', 'insight'}
                sound &= name != 'insight' or 'cache' not in above
                plaintext &= name not in ('encrypt', 'dedup')
                fanned_out |= name in ('replicate', 'disperse')
            try:
                pipeline.check_order(stack(' '.join(names)), BUILT_IN)
                accepted = True
            except errors.InvalidOrder:
                accepted = False
            assert accepted == sound, names
