# shellcheck shell=sh
export FORMAT=-
[ -e /sys/fs/selinux/enforce ] && FORMAT=%C
FORMAT=%f/%u/%g/%s/%h/%i/%d/%b/%o/%t/%T/%X/%x/%Y/%y/%Z/%z/%U/%G/$FORMAT/%n//
