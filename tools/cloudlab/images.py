"""Building the guests' images, outside the lab and once for each input.

usage: python -m cloudlab.images guest|box DIRECTORY

It makes DIRECTORY/guest or DIRECTORY/box a link to the result.
"""

from collections.abc import Iterator
import pathlib
import sys

from cloudlab import layout
import harness
from harness import cache

_CHECKOUT = layout.SOURCES.parent.parent
_TIMEOUT = 1800


def _files(*patterns: str) -> Iterator[pathlib.Path]:
    for pattern in patterns:
        for path in _CHECKOUT.glob(pattern):
            parts = path.relative_to(_CHECKOUT).parts
            if path.is_file() and not {'tests', '__pycache__'} & set(parts):
                yield path


def guest() -> pathlib.Path:
    def build(directory: pathlib.Path) -> None:
        script = layout.SOURCES / 'guest' / 'build'
        harness.run(script, directory / 'disk.img', timeout=_TIMEOUT)

    sources = _files('tools/cloudlab/guest/*', 'tools/load/*')
    return cache.cached('lab-guest', sources, build)


def box() -> pathlib.Path:
    def build(directory: pathlib.Path) -> None:
        harness.run(
            _CHECKOUT / 'tools/build-image',
            *('--files', _CHECKOUT / 'tools/image/test-shell'),
            directory / 'image',
            timeout=_TIMEOUT,
        )

    sources = _files(
        'tools/build-image',
        'tools/image/**/*',
        'storm/**/*',
        'relay/**/*',
        'requirements.txt',
        'setup.*',
    )
    return cache.cached('lab-box', sources, build)


def main(name: str, directory: str) -> None:
    try:
        product = {'guest': guest, 'box': box}[name]()
    except harness.CommandFailed as error:
        sys.exit(f'lab: {error}')
    link = pathlib.Path(directory, name)
    link.unlink(missing_ok=True)
    link.symlink_to(product.absolute())


if __name__ == '__main__':
    main(*sys.argv[1:])
