"""Every way of installing StorM gives a working storm-relay.

The wheel is built from the sdist, and test_demo.py installs from a checkout.
"""

import os
import shutil
import sys
import sysconfig
import zipfile

import pytest

import harness
from storm.tests.system import instance

ELF = b'\x7fELF'
SLOW = 900
BUILD_PRODUCTS = shutil.ignore_patterns(
    '.*', '*.egg-info', '__pycache__', 'build', 'dist', 'bench-results'
)


def copy_sources(destination):
    shutil.copytree(instance.CHECKOUT, destination, ignore=BUILD_PRODUCTS)
    return destination


def pip(environment, *arguments, **options):
    """Run pip for another environment, away from any checkout."""
    return harness.run(
        *(sys.executable, '-m', 'pip', f'--python={environment}'),
        *arguments,
        cwd=environment,
        timeout=SLOW,
        **options,
    )


@pytest.fixture
def environment(tmp_path):
    harness.run(
        sys.executable, '-m', 'venv', '--without-pip', tmp_path / 'env'
    )
    return tmp_path / 'env'


@pytest.fixture(scope='module')
def repository(tmp_path_factory):
    """The sources as they are now, committed or not, in a new repository."""
    path = copy_sources(tmp_path_factory.mktemp('git') / 'storm')
    git = ['git', '-C', path, '-c', 'user.name=t', '-c', 'user.email=t@test']
    harness.run(*git, 'init')
    harness.run(*git, 'add', '.')
    harness.run(*git, 'commit', '--no-gpg-sign', '--message=Test')
    return path


@pytest.fixture(scope='module')
def distributions(repository, tmp_path_factory):
    """An sdist, and the wheel that is built from it."""
    output = tmp_path_factory.mktemp('dist')
    build = [sys.executable, '-m', 'build', '--outdir', output, repository]
    harness.run(*build, timeout=SLOW)
    return {path.suffix: path for path in output.iterdir()}


@pytest.mark.parametrize(
    'source', ['archive', pytest.param('git', marks=pytest.mark.thorough)]
)
def test_pip_builds_the_relay(repository, environment, tmp_path, source):
    if source == 'git':
        location = f'git+{repository.as_uri()}'
    else:
        location = copy_sources(tmp_path / 'unpacked')

    pip(
        environment,
        *('install', '--no-deps', '--no-compile', location),
        env=os.environ | {'CFLAGS': '-O0'},  # The wheel's build optimizes.
    )

    relay = environment / 'bin' / 'storm-relay'
    assert relay.read_bytes().startswith(ELF)
    assert '--service' in harness.run(relay, '--help').stdout
    guard = environment / 'bin' / 'storm-guard'
    assert '--user' in harness.run(guard, '--help').stdout
    assert (environment / 'bin' / 'storm-standalone').exists()

    flags = harness.run(
        *('pkg-config', '--cflags', environment / 'lib/pkgconfig/storm.pc')
    ).stdout.split()
    plugin = tmp_path / 'inject.so'
    example = repository / 'relay/examples/inject.c'
    harness.run('cc', '-shared', '-fPIC', *flags, '-o', plugin, example)
    assert '"inject"' in harness.run(relay, '--describe', plugin).stdout


def test_the_wheel_holds_the_program_and_no_tests(distributions):
    wheel = distributions['.whl']
    platform = sysconfig.get_platform().replace('-', '_')

    assert wheel.name.endswith(f'-py3-none-{platform}.whl')
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        (relay,) = (n for n in names if n.endswith('/scripts/storm-relay'))
        assert archive.read(relay).startswith(ELF)
        assert b'rule ganiw' in archive.read('storm/osc/shipped/ganiw.rules')
    assert 'storm/py.typed' in names
    for path in 'include/storm/service.h', 'lib/pkgconfig/storm.pc':
        assert any(name.endswith(f'.data/data/{path}') for name in names)
    assert [name for name in names if 'storm/tests/' in name] == []
    assert 'storm_tempest_plugin/tests/base.py' in names


def test_the_wheel_holds_all_of_the_dashboard(distributions, repository):
    files = {
        str(path.relative_to(repository))
        for path in (repository / 'storm/dashboard').rglob('*.*')
    }
    assert 'storm/dashboard/static/storm/live.js' in files
    with zipfile.ZipFile(distributions['.whl']) as archive:
        assert files - set(archive.namelist()) == set()


def test_the_wheel_alone_runs_the_main_job(
    distributions, environment, tmp_path
):
    harness.run(
        *(sys.executable, '-m', 'uv', 'pip', 'install'),
        *(f'--python={environment}', distributions['.whl']),
        cwd=environment,
        timeout=SLOW,
    )

    with instance.running(tmp_path, environment / 'bin') as storm:
        storm.create_volume('data')
        storm.openstack(
            'chain', 'create', 'vault', '--service=encrypt', '--wait'
        )
        storm.openstack('chain', 'add', 'volume', 'vault', 'data', '--wait')
        url = storm.standalone('attach', 'data')

        assert harness.run_load(url, verify=True, depth=8).verified > 0
        instance.assert_encrypted(storm.stored_file('data'))
        (relay,) = storm.pids('relay')
        program = os.readlink(f'/proc/{relay}/exe')
        assert program == str(environment / 'bin' / 'storm-relay')


@pytest.mark.parametrize('variable', ['CC', 'PKG_CONFIG'])
def test_a_failed_build_names_the_packages(repository, environment, variable):
    result = pip(
        environment,
        *('install', '--no-deps', repository),
        env=os.environ | {variable: '/nonexistent'},
        check=False,
    )

    assert result.returncode != 0
    assert 'apt-get install gcc' in result.stderr
    assert 'libjansson-dev' in result.stderr
