# shellcheck shell=sh
# Defined for every step, for those that have something to clean up however they end.

# Has the command $1 run once, at the step's end. No signal but SIGKILL cuts it short.
finally() {
    gw_last=$1
    trap gw_finish EXIT
    trap 'gw_finish; exit 143' HUP INT TERM PIPE
}

gw_finish() {
    trap '' HUP INT TERM PIPE
    trap - EXIT
    "$gw_last"
}

# `mktemp -d` for use in $(...). No signal comes between making the folder and naming it.
private_folder() {
    trap '' HUP INT TERM PIPE
    exec mktemp -d "$@"
}
