# shellcheck shell=sh
# Makes a missing home. Arguments: the folder, UID:GID, the skeleton, and a umask or nothing.
set -e
setting() { awk -v name="$1" '$1 == name { print $2 }' /etc/login.defs 2>/dev/null || :; }
mask=${4:-$(setting UMASK)}
mode=$([ -n "$4" ] || setting HOME_MODE)
mkdir -p -- "$1"
[ ! -d "$3" ] || cp -RPp -- "$3/." "$1"
chmod -- "${mode:-$(printf %o $((0777 & ~0${mask:-22})))}" "$1"
chown -hR -- "$2" "$1"
