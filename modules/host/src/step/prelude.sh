# shellcheck shell=sh
# What the network and system steps share.
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin

has() { command -v "$1" >/dev/null 2>&1; }

need() {
    has "$1" && return
    printf 'missing tool: %s\n' "$1" >&2
    exit 127
}
