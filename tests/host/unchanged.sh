# shellcheck shell=sh
# In mount and network namespaces of its own: prepares what playbooks/every_module.yml needs, runs
# the command, and fails if it changed a file. $1 is the folder of the cases that have stand-ins.
set -e
work=$PWD
mkdir ../layers
mount -t tmpfs layers ../layers
for folder in etc home usr var; do
    layer=$work/../layers/$folder
    mkdir "$layer" "$layer.work"
    mount -t overlay overlay -o "lowerdir=/$folder,upperdir=$layer,workdir=$layer.work" "/$folder"
done

mkdir -p bin out/installed out/units/agent parts package/DEBIAN
install "$1"/dnf/bin/* "$1/systemd/bin/systemctl" bin/
shift
echo old | tee file parts/one >agent.j2
zip -q parts.zip parts/one
printf 'Package: gw-new\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n' \
    >package/DEBIAN/control
dpkg-deb -b package new.deb >/dev/null
printf 'Dir::Cache::pkgcache "";\nDir::Cache::srcpkgcache "";\n' >/etc/apt/apt.conf.d/no-cache
rm -rf /var/lib/apt/lists/*
# Newer systems have neither apt-key nor a pip outside a virtual environment, and containers no modprobe.
printf '#!/bin/sh\n' | tee bin/apt-key bin/gpg bin/modprobe >bin/pip3
chmod +x bin/*

state() { find "$work/.." -printf '%p %y %m %U:%G %s %C@\n' | grep -v '/tmp d ' | sort; }
kernel() { sysctl net.ipv4.ip_default_ttl; iptables -S; }
PATH=$PATH:/usr/sbin
before=$(kernel; state)
PATH=$work/bin:$PATH "$@" -e "work=$work"
after=$(kernel; state)
[ "$before" = "$after" ] || { printf '%s\n' "$before" "$after" | sort | uniq -u >&2; exit 1; }
