#!/bin/sh
# Finds the first clouds, secure and clouds-public file that the user may read.
# Prints `KIND=PATH` for each, and `unreadable=PATH` for those passed over, each ended by a NUL.

take() { # kind, path
    if [ ! -e "$2" ] || [ -d "$2" ]; then
        return 1
    elif [ ! -r "$2" ]; then
        printf 'unreadable=%s\000' "$2"
        return 1
    fi
    printf '%s=%s\000' "$1" "$2"
}

first() { # the file's name without its ending, and a file to try before all others
    take "$1" "$2" && return
    sites=${XDG_CONFIG_DIRS:-/etc/xdg}
    for folder in "$PWD" "${XDG_CONFIG_HOME:-$HOME/.config}/openstack" "$HOME/.config/openstack" \
        "${sites%%:*}/openstack" /etc/openstack; do
        for ending in yaml yml json; do
            take "$1" "$folder/$1.$ending" && return
        done
    done
    return 0
}

first clouds "${OS_CLIENT_CONFIG_FILE-}"
first secure "${OS_CLIENT_SECURE_FILE-}"
first clouds-public ''
