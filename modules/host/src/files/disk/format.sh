# shellcheck shell=sh
gw_label=-
[ -e /sys/fs/selinux/enforce ] && gw_label=%C
# Sets the format that `Stat::parse` reads. $1 gives the time of the last access.
set_format() { FORMAT=%f/%u/%g/%s/%h/%i/%d/%b/%o/%t/%T/$1/%Y/%y/%Z/%z/%U/%G/$gw_label/%n//; }
export FORMAT
set_format %X/%x
