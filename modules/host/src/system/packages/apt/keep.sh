# shellcheck shell=sh
# Marks those of the given packages as manually installed that apt holds to be automatic.
[ -w /var/lib/apt/extended_states ] && has apt-mark || exit 0
names=" $* " awk '
    $1 == "Package:" { name = $2 }
    $0 == "Auto-Installed: 1" && index(ENVIRON["names"], " " name " ") { print name }
' /var/lib/apt/extended_states | xargs -r apt-mark manual
