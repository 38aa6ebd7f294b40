# shellcheck shell=sh
# Describes what is under folder $1, down to depth $2, through links if $3 is set.
[ -d "$1" ] || { echo 'it is not a directory' >&2; exit 1; }
cd -P "$1" 2>/dev/null || { echo 'Permission denied' >&2; exit 1; }
exec find ${3:+-L} . -mindepth 1 ${2:+-maxdepth "$2"} -exec stat -c "$FORMAT" {} +
