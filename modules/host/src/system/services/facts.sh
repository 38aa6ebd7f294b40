# shellcheck shell=sh
# Lists the services of every manager that the host has.
export LC_ALL=C
exec 2>/dev/null </dev/null
if has rc-status; then
    section openrc
    rc-status --all --nocolor
elif has service && [ -d /etc/init.d ]; then
    section sysv
    service --status-all 2>&1
fi
if has systemctl && [ -d /run/systemd/system ]; then
    section units
    systemctl list-units --no-pager --no-legend --plain --type service --all
    section unit_files
    systemctl list-unit-files --no-pager --no-legend --plain --type service --all
fi
exit 0
