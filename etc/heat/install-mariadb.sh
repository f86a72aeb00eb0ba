# shellcheck shell=sh
# The rest of a database server's user data, for Debian, Ubuntu, Fedora and
# their kin. Data that is already in /var/lib/mysql stays.

# usage: install_mariadb NAME PASSWORD
install_mariadb() {
    if command -v apt-get >/dev/null; then
        configure_mariadb /etc/mysql/mariadb.conf.d
        apt-get -q update
        DEBIAN_FRONTEND=noninteractive apt-get -qy \
            -o DPkg::Lock::Timeout=600 install mariadb-server
    elif command -v dnf >/dev/null; then
        configure_mariadb /etc/my.cnf.d
        dnf -y install mariadb-server
        chown -R mysql: /var/lib/mysql
        ! command -v restorecon >/dev/null || restorecon -R /var/lib/mysql
    else
        echo "This image has neither apt-get nor dnf to install MariaDB." >&2
        exit 1
    fi
    systemctl enable --now mariadb
    mysql <<EOF
CREATE DATABASE IF NOT EXISTS \`$1\`;
CREATE USER IF NOT EXISTS '$1'@'%';
ALTER USER '$1'@'%' IDENTIFIED BY '$2';
GRANT ALL ON \`$1\`.* TO '$1'@'%';
EOF
}

# usage: configure_mariadb DIRECTORY
configure_mariadb() {
    units=/etc/systemd/system/mariadb.service.d
    mkdir -p "$1" "$units"
    cat >"$1/zz-stack.cnf" <<EOF
[mysqld]
bind-address = 0.0.0.0
datadir = /var/lib/mysql
ignore-db-dirs = lost+found
EOF
    # Without its volume it must not start, with no data, on the root disk.
    cat >"$units/volume.conf" <<EOF
[Unit]
RequiresMountsFor=/var/lib/mysql
EOF
    systemctl daemon-reload
}
