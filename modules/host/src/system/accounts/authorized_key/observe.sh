# shellcheck shell=sh
# Follows entries.sh. Prints the account of user $1, whether the key file ($2, or the usual one)
# or its folder is a link that root does not own, and the folder's owner and mode.
entry=$(entries passwd "$1")
section passwd
printf '%s\n' "$entry"
home=${entry%:*}
file=${2:-${home##*:}/.ssh/authorized_keys}
for path in "$file" "${file%/*}"; do
    if [ -L "$path" ] && [ "$(id -u)" = 0 ] && [ "$(stat -c %u -- "$path")" != 0 ]; then
        section link
        printf %s "$path"
    fi
done
section folder
stat -Lc %u:%g:%a -- "${file%/*}" 2>/dev/null || :
