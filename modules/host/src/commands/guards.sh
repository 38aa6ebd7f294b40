# shellcheck shell=sh
# What decides whether a command runs. The verdict is the first line of output.
# Arguments: the folder to enter, `creates`, `removes`, and `yes` to go no further.

verdict() {
    echo "$1"
    exit 0
}

matches() {
    gw_ifs=$IFS
    IFS=
    # shellcheck disable=SC2086 # The pattern is a glob; the empty IFS keeps it whole.
    set -- $1
    IFS=$gw_ifs
    [ -e "$1" ] || [ -L "$1" ]
}

enter() {
    [ -n "$1" ] || return 0
    case $1 in /*) ;; *) set -- "./$1" ;; esac
    cd -P "$1" 2>/dev/null || verdict no-folder
}

guard() {
    [ -n "$1" ] && matches "$1" && verdict created
    [ -n "$2" ] && ! matches "$2" && verdict removed
    [ -z "$3" ] || verdict predicted
}
