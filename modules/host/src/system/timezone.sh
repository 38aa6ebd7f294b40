# shellcheck shell=sh
# With `read` as $1, reports the time zone and the hardware clock's mode, and whether the zone $2
# exists. With `zone` or `clock`, sets that to $2.
zones=/usr/share/zoneinfo
if status=$(LC_ALL=C timedatectl status 2>/dev/null); then
    case $1 in
        zone) exec timedatectl set-timezone "$2" ;;
        clock) exec timedatectl set-local-rtc "$([ "$2" = local ] && echo yes || echo no)" ;;
    esac
    section zone
    printf '%s\n' "$status" | sed -n 's/^ *Time *zone: *\([^ ]*\).*/\1/p'
    case $status in *'RTC in local TZ: yes'*) section local ;; esac
else
    case $1 in
        zone)
            ln -sf "$zones/$2" /etc/localtime || exit
            [ ! -f /etc/timezone ] || printf '%s\n' "$2" >/etc/timezone
            exit
            ;;
        clock) need hwclock && exec hwclock --systohc "$([ "$2" = local ] && echo --localtime || echo --utc)" ;;
    esac
    section zone
    if link=$(readlink /etc/localtime); then
        printf %s "${link##*/zoneinfo/}"
    elif [ -n "$2" ] && cmp -s /etc/localtime "$zones/$2"; then
        printf %s "$2"
    fi
    [ ! -f /etc/timezone ] || { section noted && cat /etc/timezone; }
    ! grep -qsx LOCAL /etc/adjtime || section local
fi
[ ! -f "$zones/$2" ] || section known
