# shellcheck shell=bash
# Installs StorM and what it needs, for the scripts beside this file.

checkout=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
export STORM_CACHE=${STORM_CACHE:-$HOME/.cache/storm}
export PATH=$PATH:/usr/sbin:/sbin
# uv installs no bytecode. If Python may not keep any either, as in many
# container images, each process compiles all that it imports once more.
unset PYTHONDONTWRITEBYTECODE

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

# Print the links that start services at boot, under either init system.
enabled_services() {
    find /etc -maxdepth 4 -type l '(' -path '/etc/rc2.d/S*' \
        -o -path '/etc/systemd/system/*.target.wants/*' ')' | sort
}

# Debian starts a service when it is installed or upgraded, and enables it for
# the next boot. StorM and its lab run servers of their own, so neither is
# wanted. What is already installed is left exactly as it is.
install_packages() (
    local package link missing=() enabled
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>&1) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    exec 8</etc/apt
    flock 8 # The scripts may run at once, and apt would not wait.

    echo "Installing ${missing[*]}"
    export DEBIAN_FRONTEND=noninteractive
    local policy=/usr/sbin/policy-rc.d
    if [[ ! -e $policy ]]; then
        trap 'rm -f "$policy"' EXIT
        printf '#!/bin/sh\nexit 101\n' >"$policy"
        chmod +x "$policy"
    fi
    enabled=$(enabled_services)
    apt-get update -qq
    apt-get install -qq --no-install-recommends --no-upgrade --no-remove \
        "${missing[@]}" >/dev/null

    comm -13 <(echo "$enabled") <(enabled_services) | while read -r link; do
        case $link in
        /etc/rc*) update-rc.d "${link#*/S??}" disable ;;
        *) rm -f "$link" ;;
        esac
    done
)

# Install this checkout in a virtual environment, $venv, and put that on the
# PATH. Each checkout has environments of its own. PROFILE is one of:
#
#   demo  what a user gets, installed as a user would
#   test  an editable install, and the test tools
#   lab   an editable install, and OpenStack
prepare_environment() {
    local profile=$1 packages install
    ((EUID == 0)) || die "run this as root"
    command -v apt-get >/dev/null || die "this needs Debian; see bindep.txt"

    mapfile -t packages < <(packages_for "$profile")
    install_packages "${packages[@]}"

    venv=$STORM_CACHE/$profile-$(cksum <<<"$checkout" | cut -d' ' -f1)
    echo "Installing StorM in $venv"
    [[ -x $venv/bin/pip ]] || /usr/bin/python3 -m venv "$venv"
    if [[ $profile == demo ]]; then
        install=("$venv/bin/pip" install --quiet "$checkout")
    else
        # uv takes seconds where pip takes minutes.
        [[ -x $venv/bin/uv ]] || "$venv/bin/pip" install --quiet 'uv~=0.13.0'
        install=(
            "$venv/bin/uv" pip install --quiet --python "$venv"
            --reinstall-package openstack-storm --editable .
        )
    fi
    case $profile in
    test) install+=(-r test-requirements.txt) ;;
    lab)
        install+=(-r tools/cloudlab/requirements.txt)
        install+=(-c tools/cloudlab/constraints.txt)
        ;;
    esac
    # One at a time, since each build writes into the checkout.
    (cd "$checkout" && flock . "${install[@]}")
    export PATH=$venv/bin:$PATH
}
