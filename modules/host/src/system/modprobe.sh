# shellcheck shell=sh
# Reports whether the kernel has the module $1, written with underscores, and with a $2 the files
# that say what is loaded at boot and with which options.
need modprobe
{
    cut -d ' ' -f 1 /proc/modules
    sed 's|.*/||; s|\.ko$||' "/lib/modules/$(uname -r)/modules.builtin"
} 2>/dev/null | tr - _ | grep -qxF -e "$1" && section loaded
[ -n "$2" ] || exit 0
for file in /etc/modules-load.d/*.conf /etc/modprobe.d/*.conf; do
    [ ! -f "$file" ] || { section "$file" && cat "$file"; } || exit
done
