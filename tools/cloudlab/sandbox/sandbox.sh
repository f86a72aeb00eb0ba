# shellcheck shell=bash
# The lab's namespaces, seen from outside: create, enter and destroy them.
#
# All that runs in the lab shares one pid namespace. When its first process
# ends, the kernel ends the others, and their mounts and interfaces go too.

: "${checkout:?source tools/environment.sh first}"
STORM_LAB=$(realpath -m "${STORM_LAB:-$STORM_CACHE/lab}")
export STORM_LAB

in_sandbox() {
    [[ /run/lab -ef $STORM_LAB ]]
}

# "down" deletes files, so it must never be pointed at someone's directory.
claim_directory() {
    [[ $STORM_LAB != /run/* && $STORM_LAB != /dev/* ]] ||
        die "the lab hides /run and /dev; choose another STORM_LAB"
    mkdir -p "$STORM_LAB"
    [[ -e $STORM_LAB/lab.lock || ! $(ls -A "$STORM_LAB") ]] ||
        die "$STORM_LAB is neither empty nor a lab; choose another STORM_LAB"
    exec 9>"$STORM_LAB/lab.lock"
    flock 9
}

# Print a process's id and start time, which no later process will share.
identify() {
    awk '{ pid = $1; sub(/.*\) /, "") } $1 != "Z" { print pid, $20 }' \
        "/proc/$1/stat" 2>/dev/null
}

# Also sets $init to the id of the lab's first process.
sandbox_is_running() {
    local started
    [[ -f $STORM_LAB/init.pid ]] &&
        read -r init started <"$STORM_LAB/init.pid" &&
        [[ $(identify "$init") == "$init $started" ]]
}

require_sandbox() {
    sandbox_is_running || die "no lab is running in $STORM_LAB"
}

create_sandbox() {
    local parent
    rm -rf --one-file-system "$STORM_LAB"/{data,log}
    mkdir -p "$STORM_LAB"/{data/{home,images,pids,tmp},log}
    ln -sfn "$1" "$STORM_LAB/venv"
    setsid unshare --mount --net --uts --ipc --pid --fork --mount-proc \
        "$checkout/tools/cloudlab/sandbox/init" \
        </dev/null &>"$STORM_LAB/log/init.log" 9>&- &
    parent=$!
    disown
    until [[ -e $STORM_LAB/data/ready ]]; do
        [[ -e /proc/$parent ]] ||
            die "cannot make the namespaces: $(<"$STORM_LAB/log/init.log")"
        sleep 0.1
    done
    identify "$(pgrep --parent "$parent")" >"$STORM_LAB/init.pid"
}

# The caller's environment stays outside: a proxy or an OS_ variable in it
# could send the lab's clients to some other cloud.
enter_sandbox() {
    if in_sandbox; then
        "$@"
        return
    fi
    require_sandbox
    local tools=$checkout/tools venv
    venv=$(readlink "$STORM_LAB/venv")
    nsenter --target "$init" --mount --net --uts --ipc --pid --wdns="$PWD" \
        env -i LANG=C.UTF-8 TERM="${TERM:-dumb}" HOME=/run/lab/data/home \
        TMPDIR=/run/lab/data/tmp \
        PATH="$venv/bin:$tools:$tools/cloudlab/bin:/usr/sbin:/usr/bin" \
        PYTHONPATH="$tools" STORM_LAB="$STORM_LAB" STORM_CACHE="$STORM_CACHE" \
        OS_CLIENT_CONFIG_FILE=/etc/openstack/clouds.yaml \
        OS_CLOUD="${OS_CLOUD:-admin}" \
        TEMPEST_CONFIG_DIR=/etc/tempest TEMPEST_CONFIG=tempest.conf "$@" 9>&-
}

destroy_sandbox() {
    [[ -e $STORM_LAB/lab.lock ]] || return 0
    if sandbox_is_running; then
        kill -KILL "$init"
        while sandbox_is_running; do
            sleep 0.1
        done
    fi
    rm -rf --one-file-system "$STORM_LAB"/{data,init.pid,venv}
}
