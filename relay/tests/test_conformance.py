"""libiscsi's iscsi-test-cu, with a process for each of its tests.

Run with -s to see the counts.
"""

import collections
import concurrent.futures
import contextlib
import pathlib
import re
import subprocess
import tempfile

import cryptsetup
import pytest
import rawiscsi

import harness

# It asserts a flag before its own callback can have set it.
FAULTY = 'ALL.iSCSITMF.LUNResetSimpleAsync'
# These mostly sleep, so each has a relay of its own and they run together.
SLEEPERS = re.compile(r'Reserve6\.(ITNexusLoss|\w+Reset)|iSCSIcmdsn')
THIN = re.compile(r'Unmap|BlockLimits|GetLBAStatus')


def all_tests():
    names = harness.run('iscsi-test-cu', '--list').stdout.split()
    tests = [name for name in names if re.fullmatch(r'ALL\.\w+\..+', name)]
    return [name for name in dict.fromkeys(tests) if name != FAULTY]


def judge(name, *urls):
    """Return 'pass', 'skip' (in whole or in part), or what went wrong."""
    try:
        output = subprocess.run(
            ['iscsi-test-cu', '--dataloss', f'--test={name}', *urls],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors='replace',
            timeout=120,
        ).stdout
    except subprocess.TimeoutExpired:
        return 'it hung'
    # The columns are: in all, run, passed and failed.
    if not re.search(r'^ +tests +\d+ +1 +1 +0 ', output, re.MULTILINE):
        return output[-2000:]
    test = output.partition('  Test: ')[2].partition('passed')[0]
    return 'skip' if 'SKIPPED' in test else 'pass'


@pytest.fixture(params=['bare', 'encrypt'])
def serve(request, luks_header, key_file, tmp_path):
    """Starts a relay on a volume of its own, and returns its URL."""

    def start(thin=False):
        number = len(tgtd.targets)
        volume = tgtd.add_target(
            f'disk{number}', lun_parameters={'thin_provisioning': int(thin)}
        )
        services = []
        if request.param == 'encrypt':
            cryptsetup.overwrite(volume.path, 0, luks_header)
            discard = ',discard=on' if thin else ''
            services = ['--service', f'encrypt,key-file={key_file}{discard}']
        listen = f'127.0.0.1:{3300 + number}'
        relay = harness.Relay(volume.url, tmp_path, *services, listen=listen)
        return stack.enter_context(relay).url

    with contextlib.ExitStack() as stack:
        # In memory, because the tests flush thousands of times.
        files = stack.enter_context(
            tempfile.TemporaryDirectory(dir='/dev/shm')
        )
        stack.enter_context(harness.private_network())
        tgtd = stack.enter_context(harness.Tgtd(pathlib.Path(files)))
        yield start


def check(results, at_least):
    counts = collections.Counter(results.values())
    print(f'{counts["pass"]} pass, {counts["skip"]} skip')
    failures = [
        f'{name}: {result}'
        for name, result in results.items()
        if result not in ('pass', 'skip')
    ]
    assert not failures, '\n'.join(failures)
    assert counts['pass'] >= at_least


def test_the_whole_suite(serve):
    tests = all_tests()
    sleepers = list(filter(SLEEPERS.search, tests))
    with concurrent.futures.ThreadPoolExecutor(len(sleepers)) as pool:
        aside = {name: pool.submit(judge, name, serve()) for name in sleepers}
        url = serve()
        results = {n: judge(n, url) for n in tests if n not in aside}
        results |= {name: job.result() for name, job in aside.items()}
    check(results, at_least=176)


def test_what_needs_a_thin_volume_or_two_paths(serve):
    url, tests = serve(thin=True), all_tests()
    results = {name: judge(name, url) for name in filter(THIN.search, tests)}
    # One test zeroes 256 blocks, and then counts on 257.
    with rawiscsi.Initiator(url) as session:
        session.login().write(256, bytes(512))
    for name in sorted(name for name in tests if 'MultipathIO' in name):
        results[name] = judge(name, url, url)
    check(results, at_least=17)
