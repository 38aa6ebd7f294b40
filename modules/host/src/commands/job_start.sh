# shellcheck shell=sh
# Starts a job. Arguments: its file, that file's content, its limit in seconds, the text of
# job_supervise.sh, then the command. Standard input is the command's.
PATH=${PATH%:/usr/local/sbin:/usr/sbin:/sbin} # The job gets the PATH that a command would.
need setsid
gw_file=$1 gw_limit=$3 gw_supervise=$4
(
    umask 077
    mkdir -p "$gw_file.d" && cd "$gw_file.d" && cat >in && : >out && : >err && : >end &&
        date '+%s %N' >start
) && (umask 077 && printf '%s\n' "$2" >"$gw_file") || exit
shift 4
# The substitution ends when the supervisor closes its output, in a session of its own.
: "$(setsid /bin/sh -c "$gw_supervise" job "$gw_file.d" "$gw_limit" "$@" </dev/null 2>&1 &)"
