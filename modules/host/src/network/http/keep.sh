# shellcheck shell=sh
# Removes the folder $1 after a line of input or the input's end, or when it is told to stop.
trap 'exec rm -rf "$1"' HUP INT TERM PIPE
read -r _
exec rm -rf "$1"
