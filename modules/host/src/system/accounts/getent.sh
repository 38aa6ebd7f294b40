# shellcheck shell=sh
# Follows entries.sh. Arguments: the service or nothing, the database, and perhaps a key.
service=$1
shift
if [ -n "$service" ]; then
    need getent
    exec getent -s "$service" "$@"
fi
case $1 in passwd | group | shadow) ;; *) need getent ;; esac
entries "$@"
