"""Following a recovery kit as its reader would, by running its own lines."""

import re

import harness


def commands(kit, *headings):
    """Give the commands under the headings that hold these words, in turn."""
    text = (kit / 'README.txt').read_text()
    _, *parts = re.split(r'^== (.*) ==$', text, flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    lines = []
    for words in headings:
        (body,) = (body for name, body in sections.items() if words in name)
        lines += re.findall(r'^    (.*\n)', body, flags=re.MULTILINE)
    return ''.join(lines)


def follow(kit, directory, *headings, corrections=None, **options):
    """Run them in a directory, with some variables set differently."""
    script = commands(kit, *headings)
    for name, value in (corrections or {}).items():
        script, count = re.subn(f'(?m)^{name}=.*', f'{name}={value}', script)
        assert count == 1
    directory.mkdir(exist_ok=True)
    return harness.run('bash', '-ec', script, cwd=directory, **options)
