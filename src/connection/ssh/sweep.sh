# shellcheck shell=sh
trap '' HUP INT TERM
TMOUT=0 read -r _
for file in "$1"/*.pid; do
    read -r pid <"$file" && kill "$pid"
done
exec rm -rf "$1"
