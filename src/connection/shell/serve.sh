# shellcheck shell=sh disable=SC2034,SC2154,SC2317
# The host's side of the protocol. It serves one request at a time, each a line that starts with
# $gw_key, sets the gw_ variables and calls gw_request. A reply ends with "$gw_mark:CODE" on
# standard output and "$gw_mark:" on standard error.

# Runs the step whose text is $1. Always called in a subshell.
gw_step() {
    eval "$gw_setup"
    eval "shift; $1"
}

gw_feed_nothing() {
    (gw_step "$@") </dev/null
}

gw_feed_text() {
    printf %s "$gw_input" | (gw_step "$@")
}

# The input follows the request. What the step leaves unread must not reach the loop.
gw_feed_stream() {
    head -c "$gw_input" | gw_drained "$@"
}

# The same where another request follows, of which busybox's head would read a part.
gw_feed_exact() {
    dd bs="$gw_input" count=1 iflag=fullblock 2>/dev/null | gw_drained "$@"
}

# tail holds the whole input, so that a step that does not read cannot keep the watcher waiting.
gw_feed_buffered() {
    head -c "$gw_input" | tail -c "$gw_input" | gw_drained "$@"
}

gw_drained() {
    (gw_step "$@")
    gw_code=$?
    cat >/dev/null
    return "$gw_code"
}

# Somebody else's program may leave children that hold its output. Each stream therefore passes
# through a sed that leaves at a marker. The empty line is for busybox's, which reads one ahead.
gw_relayed() {
    {
        exec 3>&1
        {
            # The shell's own "Killed" notice is no output of the program.
            exec 4>&1 >&3 3>&- 2>/dev/null
            gw_setup="exec 2>&4 4>&-; $gw_setup"
            "$@"
            gw_code=$?
            trap '' PIPE
            printf '\n%s=\n\n' "$gw_mark" >&4
            printf '\n%s=%s\n\n' "$gw_mark" "$gw_code"
        } | LC_ALL=C sed "/${gw_mark}[=]/q" >&2
    } | LC_ALL=C sed "/${gw_mark}[=]/q"
}

gw_request() {
    "$@"
    printf '%s:%s\n' "$gw_mark" "$?"
    printf '%s:\n' "$gw_mark" >&2
}

# A terminal has one stream, so standard error follows the other's marker, in hexadecimal.
gw_request_on_terminal() {
    {
        gw_errors=$({
            exec 2>&1 >&3 3>&-
            gw_request "$@"
        } | od -An -v -tx1)
    } 3>&1
    printf '%s\n%s:\n' "$gw_errors" "$gw_mark"
}

gw_result() {
    "$@"
    echo ":$?"
}

gw_result_sum() {
    gw_result "$@" | sha256sum
}

# Repeats a step through $1, one of the two functions above. If that prints $2, the reply is the
# key. Otherwise it is the step's own, and $gw_skip has the exchange's changes skipped.
gw_check() {
    gw_describe=$1 gw_expected=$2 gw_respond=$3
    shift 3
    { gw_found=$("$gw_describe" "$@"); } 2>/dev/null
    case $gw_found in
    "$gw_expected") "$gw_respond" printf %s "$gw_key" ;;
    *) gw_skip='exit;' && "$gw_respond" "$@" ;;
    esac
}

gw_exit() {
    trap - EXIT
    exec <&-
    printf '%s:\n' "$gw_key"
    exit 0
}

gw_serve() {
    # Should the loop die, the watcher must not keep the channel open.
    trap 'kill $$' EXIT
    # Short input may pass through printf only where that starts no program, whose argv shows.
    # shellcheck disable=SC2123
    PATH=/dev/null printf '' 2>/dev/null
    printf '%s:%s\n' "$gw_key" "$?"
    [ -t 2 ] || printf '%s:\n' "$gw_key" >&2
    # In a multibyte locale, the `read` of bash loses bytes. With TMOUT, it gives up waiting.
    while LC_ALL=C TMOUT=0 IFS= read -r gw_line; do
        case $gw_line in "$gw_key "*) eval "${gw_line#* }" ;; esac
    done
    trap - EXIT
}

# The input ends when the controller gives a step up, loses the connection or is killed. If the
# loop is still there to write to, it did not leave in good order, and its step is stopped.
gw_watch() {
    exec 2>/dev/null
    cat
    printf ' ' && exec /bin/sh -c "$gw_stop" sh "$$" >/dev/null
}

gw_watch | gw_serve
