# shellcheck shell=sh
# Arguments: the exit code for /usr/sbin/policy-rc.d to give meanwhile or nothing, then apt-get's.
need apt-get
export LC_ALL=C DEBIAN_FRONTEND=noninteractive DEBIAN_PRIORITY=critical
code=$1
shift
[ -n "$code" ] || exec apt-get "$@"

policy=/usr/sbin/policy-rc.d
kept=$policy.gatewright
# A copy that is already there is the real one, left by a run that was killed.
if [ -e "$policy" ] && [ ! -e "$kept" ]; then
    mv "$policy" "$kept" || exit
fi
restore() { if [ -e "$kept" ]; then mv -f "$kept" "$policy"; else rm -f "$policy"; fi; }
finally restore
printf '#!/bin/sh\nexit %d\n' "$code" >"$policy" && chmod 755 "$policy" && apt-get "$@"
