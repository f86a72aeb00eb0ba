# shellcheck shell=bash
# Installs StorM and what it needs, for tools/demo, tools/test and tools/bench.

checkout=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
export STORM_CACHE=${STORM_CACHE:-$HOME/.cache/storm}
export PATH=$PATH:/usr/sbin:/sbin

die() {
    echo "$(basename "$0"): $*" >&2
    exit 1
}

# Print the comment that the calling script starts with, and end.
show_help() {
    sed -n '2,/^[^#]/s/^# \?//p' "$0"
    exit 0
}

# Print the packages of bindep.txt that building, running and PROFILE need.
packages_for() {
    awk -v wanted="[[ ](compile|$1)[] ]" '
        /^(#|$)/ { next }
        NF == 1 || $2 ~ /^\[platform/ || $0 ~ wanted { print $1 }
    ' "$checkout/bindep.txt"
}

# Debian starts a service when it is installed or upgraded, and enables it for
# the next boot. StorM runs its own tgt and Open vSwitch, so neither is wanted.
# What is already installed is left exactly as it is.
install_packages() (
    local package missing=()
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>&1) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    echo "Installing ${missing[*]}"
    export DEBIAN_FRONTEND=noninteractive
    local policy=/usr/sbin/policy-rc.d
    if [[ ! -e $policy ]]; then
        trap 'rm -f "$policy"' EXIT
        printf '#!/bin/sh\nexit 101\n' >"$policy"
        chmod +x "$policy"
    fi
    apt-get update -qq
    apt-get install -qq --no-install-recommends --no-upgrade --no-remove \
        "${missing[@]}" >/dev/null

    for package in "${missing[@]}"; do
        case $package in
        haproxy | openvswitch-switch | tgt) update-rc.d "$package" disable ;;
        esac
    done
)

# Install this checkout in a virtual environment and put that on the PATH.
# PROFILE is "demo" for what a user gets, or "test" for an editable install
# with the test tools. Each checkout has environments of its own.
prepare_environment() {
    local profile=$1 packages requirements=("$checkout")
    ((EUID == 0)) || die "run this as root"
    command -v apt-get >/dev/null || die "this needs Debian; see bindep.txt"

    mapfile -t packages < <(packages_for "$profile")
    install_packages "${packages[@]}"

    venv=$STORM_CACHE/$profile-$(cksum <<<"$checkout" | cut -d' ' -f1)
    if [[ $profile == test ]]; then
        requirements=(-e "$checkout" -r "$checkout/test-requirements.txt")
    fi
    echo "Installing StorM in $venv"
    [[ -x $venv/bin/pip ]] || /usr/bin/python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet "${requirements[@]}"
    export PATH=$venv/bin:$PATH
}
