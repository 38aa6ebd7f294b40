# shellcheck shell=sh
# Ends the descendants of process $1 apart from this script, and with a $2 that process too.
# Daemons of earlier steps have another parent by now and are spared, as they would not be by a
# signal to the process group.

processes() {
    ps -A -o pid= -o ppid= ||
        cat /proc/[0-9]*/stat | sed 's/ (.*) [A-Za-z]//'
}

# Parents come first, so that none starts its next command when a child has gone.
doomed=$(processes 2>/dev/null | awk -v root="$1" -v spared="$$" '
    $1 != spared { children[$2] = children[$2] " " $1 }
    END {
        queue[last = 1] = root
        for (at = 1; at <= last; at++) {
            count = split(children[queue[at]], found)
            delete children[queue[at]]
            for (each = 1; each <= count; each++) print (queue[++last] = found[each])
        }
    }')
doomed=${2:+$1 }$doomed
[ -n "$doomed" ] || exit 0

# shellcheck disable=SC2086
set -- $doomed
kill -s TERM "$@" 2>/dev/null
for pause in 0.02 0.2 0.8 1; do
    sleep "$pause" 2>/dev/null
    for pid; do
        shift
        ! kill -s 0 "$pid" 2>/dev/null || set -- "$@" "$pid"
    done
    [ "$#" -gt 0 ] || exit 0
done
kill -s KILL "$@" 2>/dev/null
exit 0
