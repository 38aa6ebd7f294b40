# shellcheck shell=sh
# Makes $1 a private folder of $2 (UID:GID).
[ -d "$1" ] || mkdir -m 700 -- "$1" || exit
[ "$(stat -Lc %u:%g:%a -- "$1")" = "$2:700" ] || { chown -- "$2" "$1" && chmod -- 700 "$1"; }
