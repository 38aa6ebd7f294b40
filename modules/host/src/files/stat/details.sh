# shellcheck shell=sh
# What `stat` adds to observe.sh: our access to $1, its type if $4 is set, its flags if $5 is.
printf '\0access\0'
[ -r "$1" ] && printf r
[ -w "$1" ] && printf w
[ -x "$1" ] && printf x
if [ -e "$1" ] || [ -h "$1" ]; then
    [ -z "$4" ] || { printf '\0mime\0'; file -b --mime-type --mime-encoding "$1"; }
    [ -z "$5" ] || { printf '\0flags\0'; lsattr -vd "$1"; }
fi 2>/dev/null
