"""What build-image refuses. The cloud tests boot what it builds."""

import pathlib

import pytest

import harness

SCRIPT = pathlib.Path(__file__).parent.parent / 'build-image'


@pytest.mark.parametrize(
    'arguments, cause',
    [
        ([], 'name the OUTPUT'),
        (['one', 'two'], 'give one OUTPUT'),
        (['.'], 'not a regular file'),
        (['missing/image'], 'directory of missing/image is missing'),
        (['image', '--files'], '--files needs a directory'),
        (['--package', 'two words', 'image'], "not 'two words'"),
        (['--from', 'missing', 'image'], "an image's file, not 'missing'"),
        (['--from', SCRIPT, 'image'], '--from needs --files'),
        (['--from', SCRIPT, '--package', 'jq', 'image'], 'cannot go with'),
        (['--fast', 'image'], 'unknown option --fast'),
    ],
)
def test_a_mistake_is_named_before_any_work(
    arguments, cause, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    result = harness.run(SCRIPT, *arguments, check=False)
    assert result.returncode == 1 and cause in result.stderr
    assert not list(tmp_path.iterdir())
