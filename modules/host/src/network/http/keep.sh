# shellcheck shell=sh
# Removes the folder $1 after a line of input or the input's end, or when it is told to stop.
folder=$1
remove() {
    trap '' HUP INT TERM PIPE
    exec rm -rf "$folder"
}
trap remove HUP INT TERM PIPE
read -r _
remove
