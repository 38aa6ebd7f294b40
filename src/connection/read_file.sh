# shellcheck shell=sh disable=SC2088
# Prints the file $1, or exits 3 if there is none.
case $1 in "~/"*) set -- "$HOME/${1#??}" ;; esac
[ -e "$1" ] || exit 3
exec cat <"$1"
