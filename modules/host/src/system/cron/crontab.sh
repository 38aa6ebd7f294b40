# shellcheck shell=sh
# Arguments: a user or nothing, and what to do: `read`, `write` from standard input (whose size
# follows), or `back-up`.
need crontab
export LC_ALL=C
verb=$2 size=${3:-}
# Only root may name a user, even themselves.
if [ -n "$1" ] && [ "$1" != "$(id -un)" ]; then set -- -u "$1"; else set --; fi
case $verb in
    read) crontab "$@" -l ;;
    back-up)
        file=$(mktemp) || exit
        crontab "$@" -l >"$file" 2>/dev/null
        section backup
        echo "$file"
        ;;
    write)
        # The dot keeps the last newline. A table that did not arrive whole is not installed.
        table=$(cat && echo .) && [ "$(printf %s "${table%.}" | wc -c)" -eq "$size" ] || exit
        printf %s "${table%.}" | crontab "$@" -
        ;;
esac
