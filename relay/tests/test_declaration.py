"""What a plugin says of itself: --describe, and the limits on it."""

import plugins
import pytest

import harness

BASE = 'STORM_ABI, .name = "mine", .pass = pass, '
FORMAT = 'int format(void *self, struct storm_error *error) { return 0; }'


def options(*entries):
    return f'.options = STORM_OPTIONS({", ".join(entries)})'


def traits(path):
    description = plugins.describe(path)
    return {name for name, value in description.items() if value is True}


def test_the_whole_description(tmp_path):
    plugin = plugins.build(
        tmp_path / 'a,b.so',
        BASE
        + '.description = "\\"Mine\\", café", '
        + options(
            '{"colour", "red|green", "red", 0, "Of the bytes"}',
            '{"tag", .flags = STORM_REQUIRED | STORM_REPEATABLE}',
        ),
        plugins.PASS % ''
        + '__attribute__((constructor)) void hello(void) { puts("{}"); }',
    )

    assert plugins.describe(plugin) == {
        'version': 1,
        'name': 'mine',
        'description': '"Mine", café',
        'options': [
            {
                'name': 'colour',
                'description': 'Of the bytes',
                'choices': ['red', 'green'],
                'default': 'red',
                'required': False,
                'repeatable': False,
            },
            {
                'name': 'tag',
                'description': '',
                'choices': None,
                'default': None,
                'required': True,
                'repeatable': True,
            },
        ],
        'formats': False,
        'transforms': False,
        'passive': True,
        'needs_plaintext': False,
        'uses_classes': False,
    }


def test_traits(tmp_path):
    code = plugins.PASS % '' + FORMAT
    keeper = plugins.build(tmp_path / 'k.so', BASE + '.format = format', code)

    assert traits(keeper) == {'formats'}
    assert traits(plugins.example('inject')) == set()
    assert traits(plugins.example('usage')) == {'needs_plaintext'}
    assert traits(plugins.example('stream-cipher')) == {
        'transforms',
        'passive',
    }


def test_a_plugin_of_the_first_header_is_taken_to_transform(built):
    description = plugins.describe(built / 'exercise.so')

    assert traits(built / 'exercise.so') == {'transforms'}
    assert [
        (option['name'], option['required'], option['repeatable'])
        for option in description['options']
    ] == [('copy', True, False), ('label', False, True)]


@pytest.mark.parametrize(
    'fields, reason',
    [
        ('.abi_major = 0', 'begin it with STORM_ABI'),
        ('.size = 0', 'begin it with STORM_ABI'),
        ('.name = NULL', 'needs a name'),
        ('.pass = NULL', 'and submit or pass'),
        ('.name = "a b"', 'the name of a service must be'),
        (f'.name = "{"n" * 65}"', 'the name of a service must be'),
        ('.name = "encrypt"', 'the name encrypt is taken'),
        (f'.description = "{"d" * 256}"', 'description is over 255 bytes'),
        ('.description = "\\033[2J"', 'not one line of UTF-8'),
        ('.description = "\\302\\233"', 'not one line of UTF-8'),
        ('.description = "\\377"', 'not one line of UTF-8'),
        ('.ops = STORM_OP_BIT(STORM_READ)', 'leave out read, write or flush'),
        ('.traits = 1 << 20', 'only a newer relay knows'),
        ('.traits = STORM_TRANSFORMS, .ops = STORM_ALL_OPS', 'STORM_ZERO'),
        (options('{"a=b"}'), 'the name of an option must be'),
        (options('{"box"}'), 'option box: chains use that name'),
        (options('{"a"}', '{"a"}'), 'option a: it is declared twice'),
        (options('{"a", "x||y"}'), 'one of its choices is empty'),
        (options('{"a", "x|y", "z"}'), 'its fallback is not a choice'),
        (options('{"a", .flags = 4}'), 'unknown flag'),
        (options(*(f'{{"o{n}"}}' for n in range(65))), 'more than 64 options'),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_declaration_is_refused(tmp_path, refusal, fields, reason):
    plugin = plugins.build(tmp_path / 'bad.so', BASE + fields)
    line = refusal('--describe', plugin)

    assert f'{plugin}: ' in line
    assert reason in line


def test_what_is_not_a_plugin(built, refusal):
    assert './absent.so: cannot open' in refusal('--describe', 'absent.so')
    assert 'invalid ELF header' in refusal('--describe', __file__)
    assert 'defines no storm_plugin' in refusal(
        '--describe', built / 'fast_clock.so'
    )
    assert 'takes no URL' in refusal('--describe', 'a', 'b', status=2)


def test_a_wild_pointer_is_laid_at_the_plugins_door(tmp_path):
    plugin = plugins.build(tmp_path / 'wild.so', BASE + '.options = (void *)8')
    result = harness.run_relay('--describe', plugin, check=False)

    assert (bool(result.returncode), result.stdout) == (True, '')
    assert f'{plugin} crashed: SIGSEGV' in result.stderr
