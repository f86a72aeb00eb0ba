"""Build products that are kept outside the checkout."""

from collections.abc import Callable, Iterable
import hashlib
import os
import pathlib
import tempfile


def root() -> pathlib.Path:
    default = pathlib.Path.home() / '.cache' / 'storm'
    return pathlib.Path(os.environ.get('STORM_CACHE', default))


def cached(
    name: str,
    sources: Iterable[pathlib.Path],
    build: Callable[[pathlib.Path], None],
) -> pathlib.Path:
    """Return a directory that *build* filled from these very sources."""
    digest = hashlib.sha256()
    for source in sorted(sources):
        digest.update(source.read_bytes())
    product = root() / f'{name}-{digest.hexdigest()[:16]}'
    if not product.exists():
        root().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root()) as scratch:
            draft = pathlib.Path(scratch, name)
            draft.mkdir()
            build(draft)
            if not product.exists():  # Another run may have been quicker.
                draft.rename(product)
    return product
