# shellcheck shell=sh
# The start of a server's user data. It runs as root, with or without systemd.
set -eu

# Print the disk of an attached volume, by a name that lasts if there is one.
find_disk() {
    serial=$(echo "$1" | cut -c -20) # As much as virtio shows.
    for disk in /dev/disk/by-id/*"$serial"*; do
        [ -b "$disk" ] && echo "$disk" && return
    done
    [ ! -d /run/udev ] || return 1
    disk=$(grep -ls "$serial" /sys/block/*/serial | cut -d / -f 4)
    [ -b "/dev/$disk" ] && echo "/dev/$disk"
}

# Tell whether a disk has no file system or partition table. Zeroes are no
# sign of that: a new encrypted volume reads as noise.
is_new() {
    # blkid ends with 2 if it finds nothing, but also if it cannot read.
    dd if="$1" of=/dev/null bs=64k count=16 2>/dev/null || return 1
    status=0
    blkid -p "$1" >/dev/null || status=$?
    [ "$status" = 2 ]
}

# usage: mount_volume VOLUME-ID DIRECTORY
mount_volume() {
    # Heat attaches the volume once the server is up.
    seconds=0
    until disk=$(find_disk "$1"); do
        if [ $((seconds += 1)) -gt 1800 ]; then
            echo "Volume $1 has not been attached." >&2
            exit 1
        fi
        sleep 1
    done
    if is_new "$disk"; then
        mkfs.ext4 -q -t ext4 -b 4096 "$disk"
    fi
    mkdir -p "$2"
    mount "$disk" "$2"
    echo "$disk $2 auto defaults,nofail 0 2" >>/etc/fstab
}
