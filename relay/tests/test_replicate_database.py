"""A real database, on the kernel's ext4, loses one of its three copies."""

import pytest

import harness

TABLES, ROWS, POOL = 2, 5000, '8M'


@pytest.mark.parametrize(
    'lost', [0, *(pytest.param(n, marks=pytest.mark.thorough) for n in (1, 2))]
)
def test_mariadb_outlives_a_copy(tmp_path, lost):
    with (
        harness.private_network(),
        harness.stores(tmp_path, size=128 * harness.MIB) as stores,
    ):
        copies = [store.volume for store in stores]
        witnesses = [store.witness for store in stores]
        harness.run('mke2fs', '-qF', '-text4', '-b4096', copies[0].path)
        with (
            harness.replicating_relay(copies, witnesses, tmp_path) as relay,
            harness.database_on(relay.url, tmp_path, POOL) as server,
        ):
            server.fill(TABLES, ROWS)
            at_first = server.check()
            with harness.Sysbench(server, ROWS, threads=24) as load:
                load.wait_for_second(1)
                stores[lost].kill()
                load.wait_for_commits(24)
            at_last = server.check()
            states = harness.copy_states(relay)

        assert states.pop(lost) == 'failed'
        assert states == ['in-sync', 'in-sync']
        assert len(at_last) == TABLES
        assert at_last.items().isdisjoint(at_first.items())
        alone = copies[lost - 1]
        harness.run('e2fsck', '-fn', alone.path)
        with harness.database_on(alone.url, tmp_path, POOL) as server:
            assert server.check() == at_last
