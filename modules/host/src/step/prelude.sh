# shellcheck shell=sh
# What the network and system steps share.
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin

# Starts a named part of the reply.
section() { printf '\000%s\000' "$1"; }

has() { command -v "$1" >/dev/null 2>&1; }

need() {
    has "$1" && return
    printf 'missing tool: %s\n' "$1" >&2
    exit 127
}
