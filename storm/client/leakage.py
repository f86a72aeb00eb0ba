"""How to read the ``result`` of a measurement of leakage."""

from collections.abc import Iterator
import enum

from storm.client.transport import Document

#: The relay counts in parts per billion, so a share of 0 is below this.
RESOLUTION = 1e-9


class Caveat(enum.Enum):
    """What a reader of the figures must be told."""

    ENCRYPTED = (
        'This volume is encrypted, so captured members reveal no content, '
        'only which blocks are in use. The figures are for a thief who has '
        'the key too.'
    )
    NOT_ENCRYPTED = (
        'Scattering is not encryption: whoever has a member can read every '
        'block on it, and part of a file may be all that they want. With '
        'encrypt above disperse, captured members reveal no content.'
    )
    NO_FILES = 'No files were found, so only blocks are counted.'
    SOME_FILES = 'Part of the volume could not be read as files.'
    UNTRACED = (
        'A service above disperse moves blocks, as dedup does, so files are '
        'judged only by the model.'
    )
    MODEL = (
        "The model is HVSTO's: n of N members hold all of a file of k blocks "
        'with the probability (n/N)^k. It assumes no parity.'
    )
    PARITY = (
        'This volume has parity, which also lets a thief rebuild blocks, so '
        'the figures are a lower bound.'
    )
    CURRENT_ONLY = (
        'Only current blocks count. Members also hold snapshots, overwritten '
        'data and the names of files.'
    )

    @property
    def text(self) -> str:
        return self.value


def caveats(result: Document) -> list[Caveat]:
    """Give those that apply, the weightiest first."""
    return list(_caveats(result))


def _caveats(result: Document) -> Iterator[Caveat]:
    yield Caveat.ENCRYPTED if result['encrypted'] else Caveat.NOT_ENCRYPTED
    if result['basis'] == 'blocks':
        yield Caveat.NO_FILES
    else:
        if result['coverage'] != 'full':
            yield Caveat.SOME_FILES
        if result['basis'] == 'sizes':
            yield Caveat.UNTRACED
        yield Caveat.MODEL
    if result['parity']:
        yield Caveat.PARITY
    yield Caveat.CURRENT_ONLY


def percent(share: float) -> str:
    """Spell a share to three figures, and with no exponent."""
    rounded = float(f'{100 * share:.3g}')
    return f'{rounded:.7f}'.rstrip('0').rstrip('.') + '%'
