# shellcheck shell=sh
# Connects to address $1, port $2, within $3 seconds, and prints what it says in $4 seconds more.
need timeout
has bash || need nc
if has bash; then
    # shellcheck disable=SC2016 # bash expands these.
    said=$(timeout "$(($3 + $4))" bash -c '
        exec 3<>"/dev/tcp/$0/$1" || exit
        echo open
        [ "$2" = 0 ] || timeout "$2" cat <&3
    ' "$1" "$2" "$4" | head -c 65536 | tr -d '\000')
else
    # busybox's smaller nc has no -z, but can run a program once it has connected.
    case $(nc -h 2>&1) in
        *-z*) nc -z -w "$3" "$1" "$2" ;;
        *) nc -w "$3" "$1" "$2" -e true ;;
    esac >/dev/null </dev/null && said=open
    [ -z "${said:-}" ] || [ "$4" = 0 ] || said="open
$(sleep "$4" | timeout "$4" nc "$1" "$2" | head -c 65536 | tr -d '\000')"
fi 2>/dev/null
[ -n "${said:-}" ] || exit 0
section open
printf %s "${said#open}"
