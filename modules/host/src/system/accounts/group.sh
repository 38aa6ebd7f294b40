# shellcheck shell=sh
# Follows entries.sh. Prints the group $1, and whether only busybox's tools are there.
section group
entries group "$1"
has groupadd || ! has addgroup || section busybox
