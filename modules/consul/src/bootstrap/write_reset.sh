# shellcheck shell=sh
# $1: the data directory. $2: the reset index, which is no secret and which Consul's user must read.
if [ ! -d "$1" ]; then
    echo "no such folder, or it cannot be reached" >&2
    exit 1
fi
# Always a new file: root must not write through a link in a folder that is Consul's.
umask 022
set -C
rm -f -- "$1/acl-bootstrap-reset" && printf '%s\n' "$2" >"$1/acl-bootstrap-reset"
