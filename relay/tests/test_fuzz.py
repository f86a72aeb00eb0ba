"""A short, seeded run of each program in fuzz/.

With STORM_FUZZ_SECONDS set, each runs for that long instead, from a new seed.
"""

import os
import pathlib
import re

import disk_seeds
import pytest
import seeds

import harness

SECONDS = int(os.environ.get('STORM_FUZZ_SECONDS', 0))
#: The runs of each, and a static function that they must reach.
PROGRAMS = {
    'pdu': (2000, 'data_is_intact'),
    'target': (400, 'add_response'),
    'initiator': (300, 'receive_r2t'),
    'luks': (500, 'isolate_luks2'),
    'passive': (300, 'run_reply'),
    'journal': (3000, 'parse_record'),
    'layout': (500, 'map_linear'),
    'view': (150, 'check_extent'),
    'records': (3000, 'get_landmark'),
    'store': (24, 'search_ring'),
}


@pytest.fixture(scope='module')
def programs(tmp_path_factory):
    build = tmp_path_factory.mktemp('fuzz')
    # Optimizing would take longer than a short run does.
    level = 2 if SECONDS else 0
    harness.run(
        *('meson', 'setup', build, pathlib.Path(__file__).parents[1]),
        *('-Dfuzz=true', f'-Doptimization={level}'),
        *(
            '-Db_sanitize=address,undefined',
            '-Db_lundef=false',
            f'-Ddebug={SECONDS > 0}',
        ),
        env=os.environ | {'CC': 'clang'},
    )
    targets = (f'tests/fuzz/{name}' for name in PROGRAMS)
    harness.run('ninja', '-C', build, *targets, timeout=900)
    return build / 'tests' / 'fuzz'


@pytest.mark.parametrize('name', PROGRAMS)
def test_nothing_is_found(programs, tmp_path, name):
    runs, deep_function = PROGRAMS[name]
    corpus = tmp_path / 'corpus'
    corpus.mkdir()
    inputs = list((vars(seeds) | vars(disk_seeds))[name]())
    for number, seed in enumerate(inputs):
        (corpus / str(number)).write_bytes(seed)
    extent = (
        [f'-max_total_time={SECONDS}']
        if SECONDS
        else ['-seed=1', f'-runs={runs}']
    )
    limit = max(8192, 2 * max(map(len, inputs)))
    # Leaks are still found, but once, at the end.
    result = harness.run(
        *(programs / name, *extent, f'-max_len={limit}', '-timeout=120'),
        *(
            '-reload=0',
            '-detect_leaks=0',
            '-close_fd_mask=2',
            '-print_coverage=1',
            corpus,
        ),
        cwd=tmp_path,
        env=os.environ
        | {'UBSAN_OPTIONS': 'halt_on_error=1:print_stacktrace=1'},
        timeout=SECONDS + 600,
        check=False,
    )
    assert result.returncode == 0, f'In {tmp_path}:\n{result.stderr[-6000:]}'
    assert re.search(f'^COVERED_FUNC.* {deep_function} ', result.stderr, re.M)
