# shellcheck shell=sh
# Prints the account of user $1, or our own.
section passwd
getent passwd "${1:-$(id -un)}" 2>/dev/null ||
    awk -F: -v name="${1:-$(id -un)}" '$1 == name' /etc/passwd
