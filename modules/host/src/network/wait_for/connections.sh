# shellcheck shell=sh
# Prints the kernel's TCP connections, and the addresses of the names that are given.
section connections
cat /proc/net/tcp || exit
cat /proc/net/tcp6 2>/dev/null
for name; do
    section "name $name"
    { getent ahosts "$name" || grep -wF -- "$name" /etc/hosts; } 2>/dev/null
done
exit 0
