# shellcheck shell=sh
need gzip
gzip -dc <"$1" >"$1.plain" && mv "$1.plain" "$1"
