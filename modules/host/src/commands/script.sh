# shellcheck shell=sh
# Follows guards.sh. Runs the file on standard input under the name $5, by the command line $6.
guard "$2" "$3" "$4"
enter "$1"

gw_folder=
clean() { [ -z "$gw_folder" ] || rm -rf "$gw_folder"; }
finally clean
# /tmp may be mounted noexec.
for gw_parent in "${TMPDIR:-/tmp}" "$HOME" /var/tmp /dev/shm; do
    gw_folder=$(private_folder "$gw_parent/.gatewright.XXXXXX" 2>/dev/null) || continue
    : >"$gw_folder/$5" && chmod 700 "$gw_folder/$5" && [ -x "$gw_folder/$5" ] && break
    rm -rf "$gw_folder"
    gw_folder=
done
[ -n "$gw_folder" ] || verdict no-room
# Half a script must never run.
{ cat >"$gw_folder/$5" && [ "$(wc -c <"$gw_folder/$5")" -eq "$7" ]; } || verdict no-room
echo ran
/bin/sh -c "$6" "$gw_folder/$5" </dev/null
