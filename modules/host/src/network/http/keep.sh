# shellcheck shell=sh
# Removes the folder $1 when standard input ends, or when it is told to stop.
trap 'exec rm -rf "$1"' HUP INT TERM PIPE
read -r _
exec rm -rf "$1"
