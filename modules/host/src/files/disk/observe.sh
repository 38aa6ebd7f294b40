# shellcheck shell=sh
# $1 path, $2 name to use if that is a folder, $3 checksum tool or byte count
path=$1
export LC_ALL=C
say() { printf '\0%s\0' "$1"; }

# Prints a small file of $1 bytes without starting a program, if the shell can do so faithfully.
print_small() {
    [ "$1" -gt 0 ] && [ "$1" -le 2048 ] && [ ! -h "$path" ] || return
    # A printf that is not built in would show the content in the process list.
    # shellcheck disable=SC2123
    PATH=/dev/null printf '' 2>/dev/null || return
    text=''
    while IFS= read -r line; do text="$text$line
"; done <"$path"
    text=$text$line
    # `read` drops NUL bytes, which the length shows.
    [ "${#text}" = "$1" ] || return
    say whole; say content; printf %s "$text"
}

# busybox's `readlink -f` would place a link's missing target in the working folder.
print_missing_target() {
    end=$path hops=0
    while [ -h "$end" ] && [ $((hops += 1)) -le 40 ]; do
        # The dot keeps a newline at the end of the name.
        text=$(readlink "$end" && echo .)
        case $text in /*) end=${text%??} ;; *) end=${end%/*}/${text%??} ;; esac
    done
    [ -h "$end" ] || readlink -f "$end"
}

if [ -n "$2" ] && [ -d "$path" ]; then say inside; path=$path/$2; fi
say umask; umask
if [ -h "$path" ]; then
    say link; readlink "$path" || exit
    say real
    if [ -e "$path" ]; then
        readlink -f "$path"
        say target; stat -Lc "$FORMAT" "$path"
    else
        print_missing_target
    fi
elif [ ! -e "$path" ]; then
    while [ ! -e "$path" ] && [ -n "$path" ]; do path=${path%/*}; done
    [ -d "$path/" ] && [ ! -x "$path/" ] && echo 'Permission denied' >&2 && exit 1
    say ancestor; exec stat -Lc "$FORMAT" "${path:-/}"
fi
say own
if [ -z "$3" ] || [ ! -f "$path" ] || [ ! -r "$path" ]; then exec stat -c "$FORMAT" "$path"; fi
own=$(stat -c "$FORMAT" "$path") || exit
printf '%s\n' "$own"
size=${own#*/*/*/}
! print_small "${size%%/*}" || exit 0
say content
case $3 in *sum) exec "$3" <"$path" ;; *) exec head -c "$3" "$path" ;; esac
