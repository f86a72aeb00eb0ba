"""storm-openapi: the API's OpenAPI document, with no server."""

import argparse
from collections.abc import Sequence
import json
import pathlib
import sys

from storm.api import microversion
from storm.api import routing
from storm.common import service


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog='storm-openapi',
        description="Write the OpenAPI 3.1 document of StorM's API, as JSON.",
    )
    parser.add_argument(
        'file',
        nargs='?',
        type=pathlib.Path,
        help='where to write it (default: standard output)',
    )
    parser.add_argument(
        '--microversion',
        choices=microversion.VERSIONS,
        help='describe this one exactly, and require it of each request '
        '(default: what holds in all of them, as the server tells it)',
    )
    args = parser.parse_args(argv)
    only = args.microversion and microversion.parse(args.microversion)
    document = routing.describe(only)
    text = json.dumps(document, indent=2) + '\n'
    with service.reporting(parser.prog):
        if args.file:
            args.file.write_text(text)
        else:
            sys.stdout.write(text)
