# shellcheck shell=sh
# What `stat` adds to observe.sh: our access to $1, its type if $8 is set, its flags if $9 is.
# shellcheck disable=SC2034
gw_reports_access=yes
section access
[ -r "$1" ] && printf r
[ -w "$1" ] && printf w
[ -x "$1" ] && printf x
if [ -e "$1" ] || [ -h "$1" ]; then
    [ -z "$8" ] || { section mime; file -b --mime-type --mime-encoding "$1"; }
    [ -z "$9" ] || { section flags; lsattr -vd "$1"; }
fi 2>/dev/null
