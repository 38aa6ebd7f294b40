# shellcheck shell=sh
# Prints one line for each file: what tool $1 says of it, or nothing if it cannot be read.
tool=$1
shift
command -v "$tool" >/dev/null || { echo "the host has no $tool" >&2; exit 1; }
newline='
'
case $* in
*"$newline"*) ;;
*) sums=$("$tool" "$@" 2>/dev/null) && printf '%s\n' "$sums" && exit ;;
esac
for file; do "$tool" <"$file" || echo; done
