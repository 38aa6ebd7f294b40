# shellcheck shell=sh
need sysctl
value=$(sysctl -n "$1" 2>/dev/null) || exit 0
section value
printf %s "$value"
