# shellcheck shell=sh
# Leads a job's process group. Arguments: its folder, its limit in seconds, then the command.
exec >/dev/null 2>&1
gw_folder=$1
sleep "$2" &
gw_timer=$!
shift 2
{
    exec <"$gw_folder/in"
    rm -f "$gw_folder/in" # It may hold a secret.
    "$@" >"$gw_folder/out" 2>"$gw_folder/err"
    echo "$? $(date '+%s %N')" >>"$gw_folder/end"
    kill "$gw_timer"
} &
if wait "$gw_timer"; then
    echo limit >>"$gw_folder/end"
    kill -s KILL 0
fi
