# shellcheck shell=sh
# A service under OpenRC or System V init. Arguments: the verb or `observe`, the service, the
# runlevel, the seconds between stop and start or nothing, then the script's own arguments.
verb=$1 name=$2 runlevel=$3 pause=$4
shift 4
export LC_ALL=C

control() {
    if has rc-service; then
        rc-service "$name" "$@"
    elif has service; then
        service "$name" "$@"
    else
        "/etc/init.d/$name" "$@"
    fi
}

at_boot() {
    if has rc-update; then
        rc-update "$1" "$name" "$runlevel"
    elif has update-rc.d; then
        update-rc.d "$name" defaults && update-rc.d "$name" "$verb"
    else
        need chkconfig
        chkconfig --add "$name" && chkconfig "$name" "$2"
    fi
}

case $verb in
    observe)
        [ -f "/etc/init.d/$name" ] || exit 0
        for link in "/etc/runlevels/$runlevel/$name" /etc/rc[2-5].d/S??"$name"; do
            [ ! -e "$link" ] || section enabled
        done
        section processes
        ps -A -o args= 2>/dev/null
        said=$(control status "$@" 2>&1 </dev/null)
        code=$?
        section status
        printf '%s %s' "$code" "$said"
        ;;
    enable) at_boot add on ;;
    disable) at_boot delete off ;;
    restart)
        if [ -z "$pause" ]; then
            control restart "$@"
        else
            control stop "$@" && sleep "$pause" && control start "$@"
        fi
        ;;
    *) control "$verb" "$@" ;;
esac
