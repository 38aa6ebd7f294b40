# shellcheck shell=sh
# Reports what is mounted, the real path of the mount point $1, and whether it is the folder $2.
section mounts
cat /proc/self/mounts || exit
[ -e "$1" ] || exit 0
section path
readlink -f "$1"
section source
readlink -f "$2" 2>/dev/null
# shellcheck disable=SC3013
[ ! "$1" -ef "$2" ] || section bound
