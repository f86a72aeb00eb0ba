"""Types for argparse."""

import argparse
from collections.abc import Callable


def between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(
                f'{text} is not between {least} and {most}'
            )
        return int(text)

    return number
