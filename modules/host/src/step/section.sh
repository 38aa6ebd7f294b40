# shellcheck shell=sh
# Starts a named section of the reply.
section() { printf '\000%s\000' "$1"; }
