"""Text that a tenant, a guest or a box has chosen."""


def printable(text: str) -> str:
    """Spell out control and other invisible characters, as Python would."""
    return ''.join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
