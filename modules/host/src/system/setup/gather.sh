# shellcheck shell=sh
# Prints what facts are made from.
# Arguments: the wanted groups with a space on each side, the folder of local facts, the seconds
# that a local fact's program gets, and the Python to ask for its version.
groups=$1 fact_path=$2 limit=$3 python=$4
exec 2>/dev/null
wants() { case $groups in *" $1 "*) ;; *) return 1 ;; esac; }

# Every plain file goes through one grep, which prints PATH:LINE.
set -- /dev/null
wants platform && set -- "$@" /etc/hosts /etc/machine-id /var/lib/dbus/machine-id
wants distribution || wants lsb || wants pkg_mgr && set -- "$@" /etc/os-release \
    /usr/lib/os-release /etc/lsb-release /etc/debian_version /etc/alpine-release \
    /etc/centos-release
wants cmdline && set -- "$@" /proc/cmdline
wants dns && set -- "$@" /etc/resolv.conf
wants fips && set -- "$@" /proc/sys/crypto/fips_enabled
wants selinux && set -- "$@" /sys/fs/selinux/enforce /sys/fs/selinux/policyvers \
    /etc/selinux/config
wants service_mgr && set -- "$@" /proc/1/comm
wants ssh_pub_keys && set -- "$@" /etc/ssh/ssh_host_*_key.pub
wants loadavg && set -- "$@" /proc/loadavg
wants hardware || wants virtual && for name in /sys/class/dmi/id/*_*; do
    set -- "$@" "$name"
done
wants hardware || wants virtual && set -- "$@" /proc/cpuinfo
wants hardware && set -- "$@" /proc/meminfo /proc/uptime /proc/mounts /proc/self/status \
    /sys/block/*/size /sys/block/*/removable /sys/block/*/device/model \
    /sys/block/*/device/vendor /sys/block/*/queue/rotational \
    /sys/block/*/queue/logical_block_size /sys/block/*/*/start /sys/block/*/*[0-9]/size
wants virtual && set -- "$@" /proc/1/cgroup /run/systemd/container /proc/xen/capabilities
wants network && set -- "$@" /sys/class/net/*/address /sys/class/net/*/mtu \
    /sys/class/net/*/operstate /sys/class/net/*/type /sys/class/net/*/flags \
    /sys/class/net/*/speed /sys/class/net/*/uevent
need grep
section files
LC_ALL=C grep -sH '' "$@"

section present
for path in /sys/kernel/security/apparmor /run/systemd/system /sbin/openrc /etc/init.d \
    /.dockerenv /run/.containerenv /proc/xen /dev/kvm /run/ostree-booted; do
    [ -e "$path" ] && echo "$path"
done
for program in systemctl apt-get dnf5 dnf yum zypper apk pacman emerge xbps-install pkg lsb_release; do
    has "$program" && echo "$program"
done

section uname
system=$(uname -snrmv)
printf '%s\n' "$system"
node=${system#* }
node=${node%% *}
if wants service_mgr && [ -L /sbin/init ] && [ ! -d /run/systemd/system ]; then
    section init
    readlink /sbin/init
fi
if wants date_time; then
    section date
    date '+%s %N %z %Z'
fi
if wants user; then
    identity=$(id)
    section id
    echo "$identity"
    uid=${identity#uid=}
    uid=${uid%%[!0-9]*}
    section passwd
    grep "^[^:]*:[^:]*:$uid:" /etc/passwd || getent passwd "$uid"
fi
if wants platform || wants python; then
    for program in "$python" /usr/bin/python3 python3 python; do
        has "$program" || continue
        section python_path
        command -v "$program"
        section python
        "$program" -V 2>&1
        break
    done
fi
if wants chroot; then
    section roots
    stat -Lc %d:%i / /proc/1/root/
fi
if wants systemd && [ -d /run/systemd/system ]; then
    section systemd
    systemctl --version
fi
# The resolver is asked for the host's own name only if /etc/hosts does not have it.
if wants platform && ! grep -qwF -- "$node" /etc/hosts && has getent && has timeout; then
    address=$(timeout 5 getent ahosts "$node") && section resolved &&
        timeout 5 getent hosts "${address%% *}"
fi
if wants caps && has capsh; then
    section capabilities
    capsh --print
fi
if wants network && has ip; then
    # Unsorted, which is the order that Ansible lists the addresses in.
    section interfaces
    find /sys/class/net/ -mindepth 1 -maxdepth 1
    section addresses
    ip -o addr show
    # The route to a public address, as Ansible asks: a VPN or a rule may pass over the default one.
    # These only ask the kernel, and send nothing.
    section routes4
    ip -4 route get 8.8.8.8
    section routes6
    ip -6 route get 2001:4860:4860::8888
fi
if wants hardware; then
    # Only local devices: a file server that is gone would never answer.
    set --
    [ -r /proc/mounts ] && while read -r device folder _; do
        case $device in //*) continue ;; /*) ;; *) continue ;; esac
        case $folder in *\\*) folder=$(printf %b "$folder") ;; esac
        set -- "$@" "$folder"
    done </proc/mounts
    section space
    [ $# -eq 0 ] || stat -fc '%S %b %a %c %d %n' "$@"
    section uuids
    [ -d /dev/disk/by-uuid ] && ls -l /dev/disk/by-uuid
fi
if wants local && [ -n "$fact_path" ]; then
    set --
    has timeout && set -- timeout "$limit"
    for path in "$fact_path"/*.fact; do
        [ -f "$path" ] || [ -L "$path" ] || [ -d "$path" ] || continue
        kind=local
        if [ -x "$path" ]; then
            text=$("$@" "$path" </dev/null) || kind=broken
        else
            text=$(cat -- "$path") || kind=broken
        fi
        section "$kind ${path##*/}"
        printf %s "$text"
    done
fi
exit 0
