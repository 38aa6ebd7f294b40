#!/bin/sh
# Prints the path of the first clouds, secure and clouds-public file, each ended by a NUL.
# The path is empty where there is none.

first() { # the file's name without its ending, and a file to try before all others
    if [ -n "$2" ] && [ -e "$2" ] && [ ! -d "$2" ]; then
        printf '%s' "$2"
        return
    fi
    sites=${XDG_CONFIG_DIRS:-/etc/xdg}
    for folder in "$PWD" "${XDG_CONFIG_HOME:-$HOME/.config}/openstack" "$HOME/.config/openstack" \
        "${sites%%:*}/openstack" /etc/openstack; do
        for ending in yaml yml json; do
            if [ -f "$folder/$1.$ending" ]; then
                printf '%s' "$folder/$1.$ending"
                return
            fi
        done
    done
}

first clouds "${OS_CLIENT_CONFIG_FILE-}"
printf '\000'
first secure "${OS_CLIENT_SECURE_FILE-}"
printf '\000'
first clouds-public ''
printf '\000'
