# shellcheck shell=sh
# Arguments: the folders to look in with colons between, the minutes to wait, the message, and
# perhaps the program to use in place of shutdown with its own arguments.
folders=$1 minutes=$2 message=$3
shift 3
located() { PATH=$folders command -v "$1"; }

if [ $# -eq 0 ]; then
    # busybox has only reboot.
    set -- reboot
    ! located shutdown >/dev/null || set -- shutdown -r "$minutes" "$message"
fi
program=$(located "$1") || { printf 'missing tool: %s\n' "$1" >&2; exit 127; }
shift
exec "$program" "$@"
