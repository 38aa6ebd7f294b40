# shellcheck shell=sh
# The numbers of a user and of a group, by name.
user_id() { id -u -- "$1"; }

group_entry() {
    getent group -- "$1" 2>/dev/null || while IFS= read -r entry; do
        case $entry in "$1":*) printf '%s\n' "$entry" && break ;; esac
    done </etc/group
}

group_id() { group_entry "$1" | cut -d: -f3; }
