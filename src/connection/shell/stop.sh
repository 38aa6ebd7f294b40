# shellcheck shell=sh disable=SC2086
# Ends the descendants of process $1 apart from this script, and with a $2 that process too.
# Daemons of earlier steps have another parent by now and keep running, as they would not after a
# signal to the process group.

# If this script were ended halfway, it would leave processes frozen.
trap '' HUP INT TERM
exec 2>/dev/null

processes() {
    ps -A -o pid= -o ppid= ||
        cat /proc/[0-9]*/stat | sed 's/ (.*) [A-Za-z]//'
}

# The descendants of the given processes that are not among them.
descendants() {
    processes | awk -v roots="$*" -v self="$$" '
        $1 != self { children[$2] = children[$2] " " $1 }
        END {
            last = split(roots, queue)
            for (at = 1; at <= last; at++) known[queue[at]] = 1
            for (at = 1; at <= last; at++) {
                count = split(children[queue[at]], found)
                for (each = 1; each <= count; each++)
                    if (!known[found[each]]++) print (queue[++last] = found[each])
            }
        }'
}

# Sends signal $1 to the processes $2 and to the descendants of the rest, and adds all to $signalled.
# They are frozen first: a child that is born after the search would lose its parent, and live on.
signal_tree() {
    signal=$1 found=$2 frozen=
    shift 2
    # The first search precedes any freezing: when gatewright's death orphans a group, a frozen
    # member dies of SIGHUP, and no longer leads to its children.
    found=${found:+$found }$(descendants "$@" $found)
    # The limit is for another user's processes, which cannot be frozen.
    for _ in 1 2 3 4 5; do
        [ -n "$found" ] || break
        kill -s STOP $found
        # Children come first, so that no parent such as sudo wakes to find its child stopped.
        for pid in $found; do frozen="$pid $frozen"; done
        found=$(descendants "$@" $frozen)
    done
    [ -n "$frozen" ] || return 0
    kill -s "$signal" $frozen
    kill -s CONT $frozen
    signalled="$signalled $frozen"
}

# Takes the given pauses, and leaves as soon as all have ended.
wait_for_exit() {
    for pause; do
        [ -n "$signalled" ] || exit 0
        sleep "$pause"
        alive=
        for pid in $signalled; do
            ! kill -s 0 "$pid" || alive="$alive $pid"
        done
        signalled=$alive
    done
    [ -n "$signalled" ] || exit 0
}

signalled=
signal_tree TERM "${2:+$1}" "$1"
wait_for_exit 0.02 0.2 0.8
# A shell puts its trap off until its command ends, even one that it started after the signal.
signal_tree TERM '' $signalled
wait_for_exit 0.02 1
signal_tree KILL "$signalled"
exit 0
