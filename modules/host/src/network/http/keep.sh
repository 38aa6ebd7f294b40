# shellcheck shell=sh
# Removes the folder $1 after a line of input or the input's end, or when it is told to stop.
folder=$1
remove() { exec rm -rf "$folder"; }
finally remove
TMOUT=0 read -r _
