# shellcheck shell=sh
# $1 path, $2 name to use if that is a folder, $3 checksum tool or byte count
path=$1
say() { printf '\0%s\0' "$1"; }
if [ -n "$2" ] && [ -d "$path" ]; then say inside; path=$path/$2; fi
say umask; umask
if [ -h "$path" ]; then
    say link; readlink "$path" || exit
    say real; readlink -f "$path"
    if [ -e "$path" ]; then say target; stat -Lc "$FORMAT" "$path"; fi
elif [ ! -e "$path" ]; then
    while [ ! -e "$path" ] && [ -n "$path" ]; do path=${path%/*}; done
    [ -d "$path/" ] && [ ! -x "$path/" ] && echo 'Permission denied' >&2 && exit 1
    say ancestor; exec stat -Lc "$FORMAT" "${path:-/}"
fi
say own
if [ -z "$3" ] || [ ! -f "$path" ]; then exec stat -c "$FORMAT" "$path"; fi
stat -c "$FORMAT" "$path" || exit
[ -r "$path" ] || exit 0
say content
case $3 in *sum) exec "$3" <"$path" ;; *) exec head -c "$3" "$path" ;; esac
