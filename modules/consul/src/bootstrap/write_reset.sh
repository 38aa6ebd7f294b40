# shellcheck shell=sh
# $1: the data directory. $2: the reset index, which is no secret and which Consul's user must read.
if [ ! -d "$1" ]; then
    echo "no such folder, or it cannot be reached" >&2
    exit 1
fi
printf '%s\n' "$2" >"$1/acl-bootstrap-reset" && chmod -- 644 "$1/acl-bootstrap-reset"
