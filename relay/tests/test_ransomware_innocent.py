"""Real programs that rewrite, compress and delete files raise nothing."""

import concurrent.futures

import incidents
import pytest

import harness
from harness import scramble

# Each runs beside "scratch", a tree of 150 files. "written" stands for the
# half minute after which the kernel writes file data out.
PRELUDE = 'set -e; cd "$1"; written() { sync --file-system .; }\n'
WORK = {
    'tar': """
        tar czf all.tgz scratch; written
        tar xf all.tgz; written
        tar xf all.tgz --overwrite; written
        tar cJf all.txz --remove-files scratch; tar xf all.txz
    """,
    'gzip': """
        rm scratch/*/*.gz
        gzip -r scratch; written
        gunzip -r scratch; written
        bzip2 scratch/0/*; xz -0 scratch/1/*; written
        bunzip2 scratch/0/*; gzip -r scratch/0
    """,
    'git': """
        export GIT_CONFIG_GLOBAL=/dev/null; cd scratch
        git init -qb main; git config user.name t; git config user.email t@t
        git add .; git commit -qm one; written
        git switch -qc other; sed -i s/the/a/ */*.txt; git rm -q */*.csv
        for f in */*.dat; do git mv $f ${f%.dat}.tbl; done
        git commit -qam two; written
        git switch -q main; written; git gc -q; written
        git merge -q other; written; git reset -q --hard HEAD~; git repack -qad
    """,
    'compile': """
        for n in $(seq 30); do echo "int f$n(int x) { return x * $n; }" >f$n.c
        done
        gcc -MD -g -c f*.c; ar rc lib.a f*.o; written
        gcc -MD -O1 -c f*.c; gcc -shared -o lib.so f*.o; written
        strip f*.o; written; rm f*.o f*.d
    """,
    'upgrade': """
        mkdir -p root/var/lib/dpkg package/DEBIAN; mv scratch package/opt
        for version in 1 2; do
            printf '%s\\n' 'Package: p' "Version: $version" 'Maintainer: t' \\
                'Architecture: all' 'Description: p' >package/DEBIAN/control
            sed -i s/the/$version/ package/opt/*/*.txt
            dpkg-deb -Zgzip -b package p.deb
            dpkg --root=root --log=log -i p.deb; written
            gzip package/opt/*/*.$([ $version = 1 ] && echo csv || echo dat)
        done
    """,
    'logrotate': """
        cat >rotate.conf <<E
        $PWD/scratch/*/*.txt {
            rotate 2
            compress
            create
        }
        $PWD/scratch/*/*.csv {
            rotate 2
            compress
            delaycompress
            copytruncate
        }
        $PWD/scratch/0/*.dat {
            rotate 2
            dateext
            dateformat -%Y%m%d-%s
            missingok
        }\nE
        for round in 1 2 3; do
            for log in scratch/*/*.txt scratch/*/*.csv; do
                seq -f "round $round, line %g" 99 >>$log
            done
            logrotate --force --state rotate.state rotate.conf; written
        done
    """,
    'database': """
        rows='with n(i) as (select 1 union select i + 1 from n where i < 300)'
        for n in $(seq 25); do
            sqlite3 $n.db "create table t(i integer primary key, v);
                $rows insert into t select i, printf('%.*c', 200, 'a') || i
                from n"
        done; written
        for n in $(seq 25); do
            sqlite3 $n.db "update t set v = randomblob(200);
                delete from t where i % 2; pragma journal_mode = wal;
                insert into t(v) values (randomblob(50000)); vacuum"
        done
    """,
    'new-release': """
        tar cf all.tar scratch; rm scratch/0/*; written
        rm scratch/1/*; tar xf all.tar --transform s,/0/,/1/, scratch/0
    """,
    'mass-rename': """
        for f in scratch/*/*; do mv $f $f.qz7x; done; written
        for f in scratch/*/*; do cp $f $f.bak; rm $f; done
    """,
    'random-data': """
        for round in 1 2 3; do
            for n in $(seq 30); do head -c 9000 /dev/urandom >$n.key; done
            written
        done
        for n in $(seq 30); do
            dd if=/dev/urandom of=$n.key bs=4096 count=2 conv=notrunc
        done
    """,
}


@pytest.mark.parametrize('name', WORK)
@pytest.mark.parametrize(
    ('commits_often', 'mkfs', 'mount'),
    [
        (True, '-t ext4 -b 4096', 'defaults'),
        *(
            pytest.param(*case, marks=pytest.mark.thorough)
            for case in [
                (False, '-t ext4 -b 4096', 'defaults'),
                (True, '-t ext4 -b 1024 -O fast_commit', 'nodelalloc'),
                (True, '-t ext4 -b 4096', 'data=journal'),
                (False, '-t ext4 -b 4096', 'data=writeback'),
                (False, '-t ext3 -b 4096', 'defaults'),
            ]
        ),
    ],
)
def test_everyday_work_raises_no_suspicion(
    attach, name, commits_often, mkfs, mount
):
    service = 'monitor,ransomware=hold'
    relay, disk = attach('--service', service, mkfs=mkfs, mount=mount, mib=128)
    scramble.Tree(disk.root, files=150)
    disk.sync()
    harness.wait_for(lambda: incidents.status(relay)['settled'], 'the tree')

    # Commits that fall in the middle of the work show it half done.
    def commit_during(work):
        while not concurrent.futures.wait([work], 0.03).done:
            if commits_often:
                incidents.commit(disk)
        incidents.commit(disk)
        disk.unmount()

    with concurrent.futures.ThreadPoolExecutor() as pool:
        script = PRELUDE + WORK[name]
        work = pool.submit(harness.run, 'sh', '-c', script, name, disk.root)
        commits = pool.submit(commit_during, work)
        try:
            harness.wait_for(
                lambda: commits.done() or incidents.status(relay)['incident'],
                'the work ends',
            )
            assert not relay.events('alert'), incidents.files(relay)
        finally:
            disk.cut_power()
    work.result()
    commits.result()
    status = incidents.status(relay)
    assert (status['coverage'], status['incident']) == ('full', '')
    # It may reuse a deleted file's blocks before the deletion is committed.
    assert mount == 'data=writeback' or not status['suspect_ms']
