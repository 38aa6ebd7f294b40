# shellcheck shell=sh
# Makes a private `file` or `directory` ($1) called $3, in folder $2 or the host's temporary one.
folder=${2:-${TMPDIR:-${TEMP:-${TMP:-/tmp}}}}
case $folder in /*) ;; *) folder=$PWD/${folder#./} ;; esac
path=${folder%/}/$3
[ -d "$folder" ] || { printf '%s is not a directory\n' "$folder" >&2; exit 1; }
umask 077
set -C
if [ "$1" = directory ]; then mkdir "$path"; else true >"$path"; fi && printf %s "$path"
