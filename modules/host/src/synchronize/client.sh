# shellcheck shell=sh disable=SC2016
# Runs the rsync command in "$@" with this step's input and output as its remote shell. The first
# line of output is the command for the other end. All that rsync prints goes to standard error.
bridge='shift; printf "%s\n" "$*" >&4; exec 5<&0 2>/dev/null; cat <&5 >&4 & exec cat <&3'
program=$1
shift
exec "$program" --blocking-io -e "sh -c '$bridge' sh" "$@" 3<&0 4>&1 >&2
