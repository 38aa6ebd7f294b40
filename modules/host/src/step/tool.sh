# shellcheck shell=sh
# Runs a system tool, whose messages we read. Arguments: NAME=VALUE settings, then the command.
export LC_ALL=C LANGUAGE=C
while :; do
    case $1 in
        */*=*) case ${1%%=*} in */*) break ;; esac ;;
        *=*) ;;
        *) break ;;
    esac
    export "${1?}"
    shift
done
need "$1"
exec "$@"
