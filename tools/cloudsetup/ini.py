"""Changing some options of a configuration file, and nothing else in it.

configparser would drop comments, and all but one value of a repeated option.
"""

from collections.abc import Mapping
import pathlib

from oslo_config import cfg


def get(path: pathlib.Path, section: str, option: str) -> str | None:
    sections: dict[str, dict[str, list[str]]] = {}
    cfg.ConfigParser(str(path), sections).parse()
    values = sections.get(section, {}).get(option)
    return values[-1] if values else None


def extended(
    path: pathlib.Path, section: str, option: str, default: str, item: str
) -> str:
    """The value of a list, with *item* in it."""
    items = (get(path, section, option) or default).split(',')
    return ','.join(
        dict.fromkeys(filter(None, map(str.strip, [*items, item])))
    )


def update(
    path: pathlib.Path, wanted: Mapping[str, Mapping[str, object]]
) -> None:
    """Set options, which *wanted* holds by section."""
    pending = {
        section: [f'{option} = {value}' for option, value in options.items()]
        for section, options in wanted.items()
    }
    lines, section, replaced = [], '', False
    for line in path.read_text().splitlines():
        if line.startswith('['):
            section, replaced = line.strip()[1:-1], False
            lines += [line, *pending.pop(section, [])]
            continue
        # An indented line continues the value above it.
        if not line.startswith((' ', '\t')):
            replaced = line.partition('=')[0].strip() in wanted.get(
                section, {}
            )
        if not replaced:
            lines.append(line)
    for section, options in pending.items():
        lines += ['', f'[{section}]', *options]
    path.write_text('\n'.join(lines) + '\n')
