# shellcheck shell=sh
# Arguments: `observe`, a scope's flag and a unit; or else systemctl's own.
need systemctl
export LC_ALL=C
case " $* " in
    *' --user '*) export XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-/run/user/$(id -u)}" ;;
esac
[ "$1" = observe ] || exec systemctl "$@"

section show
shown=$(systemctl "$2" show -- "$3" 2>&1)
printf '%s\n' "$shown"
# While an image is built there is no systemd to start anything, and systemctl says so.
case ${SYSTEMD_OFFLINE:-}:$shown in 1:* | *'Running in chroot'*) section offline ;; esac
section enabled
# With --full, the links that enable the unit follow its state.
systemctl "$2" --full is-enabled -- "$3" 2>/dev/null && section is_enabled
if [ "$2" = --system ] && [ -f "/etc/init.d/${3%.service}" ]; then
    section init_script
    for link in /etc/rc?.d/S??"${3%.service}"; do
        [ ! -e "$link" ] || section init_link
    done
fi
exit 0
