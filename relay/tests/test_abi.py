"""What a plugin is built with, and what it may rely on in later relays."""

import hashlib
import os
import re

import plugins
import pytest

import harness

HEADER = (plugins.INCLUDE / 'storm/service.h').read_text()
VIEW_HEADER = (plugins.INCLUDE / 'storm/view.h').read_text()
FIRST_HEADER = (plugins.FIRST_INTERFACE / 'storm/service.h').read_text()
FROZEN = {
    'exercise.c': 'd47b3f7e8dfdf4d5f724297a5bc4019b',
    'minimal.c': 'a5efd381992c166879f50828259321ed',
    'storm/service.h': 'eef60a0c6b62f331067601e0da94b2fb',
}


def code_of(header):
    return re.sub(r'/\*.*?\*/|^#(\\\n|[^\n])*', '', header, flags=re.S | re.M)


def prototypes(header):
    """Map the name of each function to its declaration."""
    pattern = r'^(?!typedef)\w[^;(){}\n]*\b(storm_\w+)\([^;]*;'
    return {m[1]: m[0] for m in re.finditer(pattern, code_of(header), re.M)}


def layout(header):
    """Yield a C expression for each fact that is compiled into a plugin."""
    code = code_of(header)
    yield from re.findall(r'\bSTORM_\w+', code)
    yield from ('STORM_ABI_MAJOR', 'STORM_BASIC_OPS')
    for name, body in re.findall(r'(struct \w+) \{(.*?)\};', code, re.S):
        for member in body.split(';')[:-1]:
            field = re.search(r'\(\*(\w+)\)|(\w+)(?:\[\d+\])?$', member)
            yield f'offsetof({name}, {field[1] or field[2]})'
            yield f'sizeof((({name} *)0)->{field[1] or field[2]})'
    # A plugin allocates these, and nothing tells the relay their size.
    yield from ('sizeof(struct storm_error)', 'sizeof(struct storm_field)')


def evaluate(expressions, include, program, header='service.h'):
    lines = (f'printf("%zu\\n", (size_t)({e}));' for e in expressions)
    harness.run(
        *('cc', '-I', include, '-o', program, '-xc', '-'),
        input=f'#include <stdio.h>\n#include <storm/{header}>\n'
        f'int main(void) {{ {"".join(lines)} }}',
    )
    values = map(int, harness.run(program).stdout.split())
    return dict(zip(expressions, values, strict=True))


def test_the_first_interface_is_never_edited():
    """If a change breaks these plugins, it is the change that must go."""
    root = plugins.FIRST_INTERFACE
    assert FROZEN == {
        str(path.relative_to(root)): hashlib.sha256(
            path.read_bytes()
        ).hexdigest()[:32]
        for path in root.rglob('*.[ch]')
    }


def test_structs_and_constants_are_as_in_the_first_header(tmp_path):
    facts = list(layout(FIRST_HEADER))
    first = evaluate(facts, plugins.FIRST_INTERFACE, tmp_path / 'first')

    assert first['offsetof(struct storm_io, offset)'] == 16
    assert 'offsetof(struct storm_service, destroy)' in first
    assert evaluate(facts, plugins.INCLUDE, tmp_path / 'now') == first


def test_what_a_plugin_provides_for_the_view_keeps_its_size(tmp_path):
    sizes = {
        'sizeof(struct storm_file)': 12,
        'sizeof(struct storm_file_info)': 40,
        'sizeof(struct storm_place)': 48,
    }
    program = tmp_path / 'sizes'
    assert evaluate(sizes, plugins.INCLUDE, program, 'view.h') == sizes


def test_functions_and_callbacks_keep_their_types():
    first = prototypes(FIRST_HEADER)
    assert first.keys() <= prototypes(HEADER).keys()
    harness.run(
        *('cc', '-fsyntax-only', '-Wall', '-Werror', '-I', plugins.INCLUDE),
        *('-xc', '-'),
        input=(plugins.FIRST_INTERFACE / 'exercise.c').read_text()
        + '\n'.join(first.values()),
    )


def test_the_relay_exports_the_header_and_no_more():
    table = harness.run(
        'nm', '--dynamic', '--defined-only', os.environ['STORM_RELAY']
    ).stdout
    names = {line.split()[-1] for line in table.splitlines()}
    # The others belong to the C library and to the sanitizers.
    own = {n for n in names if '@' not in n and not n.startswith('__')}

    assert own == prototypes(HEADER + VIEW_HEADER).keys()


def test_meson_installs_what_a_plugin_is_built_with(tmp_path):
    harness.run(
        *('meson', 'install', '--no-rebuild', '--destdir', tmp_path / 'root'),
        *('-C', os.environ['STORM_RELAY_BUILD']),
    )
    prefix = (tmp_path / 'root/usr/local').rename(tmp_path / 'moved')
    flags = harness.run(
        *('pkg-config', '--cflags', '--libs', 'storm'),
        env=os.environ | {'PKG_CONFIG_PATH': str(prefix / 'lib/pkgconfig')},
    ).stdout.split()

    assert flags[0].startswith(f'-I{prefix}')
    harness.run(
        *('cc', '-shared', '-fPIC', *flags, '-o', tmp_path / 'inject.so'),
        plugins.SOURCES / 'examples/inject.c',
    )
    assert plugins.describe(tmp_path / 'inject.so')['name'] == 'inject'


@pytest.mark.parametrize(
    'old, new, call, reason',
    [
        ('MAJOR 1', 'MAJOR 2', '', 'for interface 2; this relay has 1'),
        ('};\n\n/* What a plugin', 'int more; }; /*', '', 'for a newer relay'),
        (
            'void storm_io_free(',
            'void storm_later(void); void storm_io_free(',
            'storm_later()',
            'for a newer relay; this one has no storm_later',
        ),
    ],
)
def test_a_later_header_is_refused(tmp_path, refusal, old, new, call, reason):
    assert old in HEADER
    (tmp_path / 'storm').mkdir()
    (tmp_path / 'storm/service.h').write_text(HEADER.replace(old, new))
    plugin = plugins.build(
        tmp_path / 'later.so',
        'STORM_ABI, .name = "later", .pass = pass',
        plugins.PASS % call,
        include=tmp_path,
    )

    assert refusal('--describe', plugin).endswith(
        f'{plugin}: it is built {reason}'
    )
