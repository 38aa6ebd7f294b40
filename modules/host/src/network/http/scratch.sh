# shellcheck shell=sh
# Makes a private folder in $1, or in the usual place.
section folder
mktemp -d "${1:-${TMPDIR:-/tmp}}/gatewright.XXXXXX" || exit
! has curl || section curl
