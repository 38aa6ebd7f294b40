# shellcheck shell=sh
# Runs a command on the files in the folder $1. After a reboot the folder may be gone, and another
# user may have taken its name. Every shell that we support has `-O`.
# shellcheck disable=SC3067
if [ ! -O "$1" ] || [ -L "$1" ]; then
    echo 'gatewright: no folder' >&2
    exit 1
fi
shift
exec "$@"
