# shellcheck shell=sh
need dpkg-query
section packages
# shellcheck disable=SC2016 # These are dpkg's fields.
dpkg-query -W -f '${Status}\t${Package}\t${Architecture}\t${Version}\n'
