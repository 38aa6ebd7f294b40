# shellcheck shell=sh
# Reports the host's names, after setting them to $2 if that is given. $1 is `systemd`, the file
# that holds the name, or nothing to choose between the two.
keeper=$1
if [ -z "$keeper" ]; then
    keeper=/etc/hostname
    [ -d /run/systemd/system ] && has hostnamectl && keeper=systemd
fi
[ "$keeper" != systemd ] || need hostnamectl
if [ -n "$2" ] && [ "$keeper" = systemd ]; then
    hostnamectl --pretty --static set-hostname "$2" && hostnamectl --transient set-hostname "$2" || exit
elif [ -n "$2" ]; then
    need hostname
    [ "$(uname -n)" = "$2" ] || hostname "$2" || exit
    # Written in place, as a container has this file mounted.
    printf '%s\n' "$2" >"$keeper" || exit
fi
section running
if [ "$keeper" = systemd ]; then
    hostnamectl --transient status && section stored && hostnamectl --static status || exit
else
    uname -n
    section stored
    [ ! -f "$keeper" ] || cat "$keeper"
fi
section full
hostname -f 2>/dev/null || uname -n
