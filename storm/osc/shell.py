"""Words for bash."""

import os
import shlex


def quote(text: str) -> str:
    """Make any text one word for bash, on one line that is safe to show."""
    if text.isprintable():
        return shlex.quote(text)
    return "$'" + ''.join(f'\\x{byte:02x}' for byte in os.fsencode(text)) + "'"
