# shellcheck shell=sh
# Runs dnf, or what the host has in its place. Arguments: the program to prefer, then its own.
export LC_ALL=C
preferred=$1
shift
for program in "$preferred" dnf dnf5 yum; do
    ! has "$program" || exec "$program" "$@"
done
need dnf
